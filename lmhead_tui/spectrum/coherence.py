"""VCS: the mean cosine over all pairs of a cluster's rows."""

from collections.abc import Callable

import torch

from lmhead_tui.compute.kernel import own_products
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import thread_map


def running_vcs(products: torch.Tensor) -> torch.Tensor:
    """Return the VCS (c, k) of each cluster's first 1 to k rows, from products (c, k, k).

    A zero row has a cosine of 0 with every other, and a cluster of one has NaN.
    """
    inverse = inverse_or_zero(products.diagonal(dim1=1, dim2=2).clamp(min=0).sqrt())
    cosines = (products * inverse[:, None, :] * inverse[:, :, None]).clamp_(-1, 1)
    earlier = torch.arange(products.shape[1], device=products.device)
    return cosines.tril_(-1).sum(2).cumsum(1) / earlier.cumsum(0)


def cluster_vcs(
    stream: RowStream, ids: torch.Tensor, mean_row: torch.Tensor, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The running VCS of the clusters `ids` (..., k), on plain and on mean-centred rows."""
    depth = ids.shape[-1]

    def both(batch: torch.Tensor) -> torch.Tensor:
        rows = stream.take(batch.flatten()).view(len(batch), depth, -1)
        products = own_products(rows)
        # (a - m)·(b - m) = a·b - a·m - b·m + m·m, which saves a second product.
        along = rows @ mean_row - mean_row.square().sum() / 2
        centred = products - along[:, None, :] - along[:, :, None]
        return torch.stack([running_vcs(products), running_vcs(centred)])

    parts = []
    for part in thread_map(both, ids.reshape(-1, depth).split(max(stream.block_rows // depth, 1))):
        parts.append(part.clone())
        advance(part.shape[1])
    plain, centred = torch.cat(parts, 1).view(2, *ids.shape)
    return plain, centred


def chance_vcs(unit_sum: torch.Tensor, row_lengths: torch.Tensor) -> float:
    """The mean cosine over all pairs of rows, from the sum of the unit rows."""
    count = len(row_lengths)
    return float(unit_sum.square().sum() - row_lengths.count_nonzero()) / max(count**2 - count, 1)


def inverse_or_zero(lengths: torch.Tensor) -> torch.Tensor:
    """Return 1 / length, or 0 where the length is 0."""
    return torch.where(lengths > 0, lengths.reciprocal(), 0)
