"""VCS: the mean cosine over all pairs of a cluster's rows."""

from collections.abc import Callable

import torch

from lmhead_tui.spectrum.stream import RowStream


def running_vcs(rows: torch.Tensor) -> torch.Tensor:
    """For clusters (c, k, d), the VCS (c, k) of each one's first 1, 2, ... k rows.

    A zero row has a cosine of 0 with every other, and a cluster of one has NaN.
    """
    products = rows @ rows.mT
    inverse = inverse_or_zero(products.diagonal(dim1=1, dim2=2).sqrt())
    with_earlier = (products * inverse[:, None, :]).tril_(-1).sum(2) * inverse
    earlier = torch.arange(rows.shape[1], device=rows.device)
    return with_earlier.cumsum(1) / earlier.cumsum(0)


def cluster_vcs(
    stream: RowStream, ids: torch.Tensor, mean_row: torch.Tensor, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The running VCS of the clusters `ids` (..., k), on plain and on mean-centred rows."""
    depth = ids.shape[-1]
    plain, centred = [], []
    for batch in ids.reshape(-1, depth).split(max(stream.block_rows // depth // 2, 1)):
        rows = stream.take(batch.flatten()).view(len(batch), depth, -1)
        plain.append(running_vcs(rows))
        centred.append(running_vcs(rows.sub_(mean_row)))
        advance(len(batch))
    return torch.cat(plain).view(ids.shape), torch.cat(centred).view(ids.shape)


def chance_vcs(unit_sum: torch.Tensor, row_lengths: torch.Tensor) -> float:
    """The mean cosine over all pairs of rows, from the sum of the unit rows."""
    count = len(row_lengths)
    return float(unit_sum.square().sum() - row_lengths.count_nonzero()) / max(count**2 - count, 1)


def inverse_or_zero(lengths: torch.Tensor) -> torch.Tensor:
    return torch.where(lengths > 0, lengths.reciprocal(), 0)
