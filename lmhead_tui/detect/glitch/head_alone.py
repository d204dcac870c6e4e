"""Further measures for a head that has no input embedding of its own, which is to say a tied one.

The cosine to the unused rows finds tokens that training never showed. It misses those that
training showed a few times, always in one setting, and which the model takes for that setting.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.compute.kernel import inner_products, transposed
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import thread_map

_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN = 12_288, 8
_RIDGE = 0.01
"""Added to every variance, as a share of their mean, so that any sample can be inverted."""


@dataclass(frozen=True)
class Reference:
    """Statistics of a sample of the older tokens, so that added rows have no part in them."""

    centre: torch.Tensor
    """(d,), their mean row."""
    discriminant: torch.Tensor
    """(d,), the direction that best tells unused rows from theirs."""


def reference_of(head: RowStream, older: NDArray[np.bool_], unused: torch.Tensor) -> Reference:
    """Compute the mean row and Fisher's discriminant.

    The discriminant is the unused row's offset from the mean row, over the covariance.
    """
    width = len(unused)
    ids = torch.from_numpy(np.flatnonzero(older))
    wanted = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * width)
    ids = ids[:: max(round(len(ids) / wanted), 1)]
    # Rows share a large mean, which would swamp the float32 products.
    shift = head.take(ids[:: max(len(ids) // 64, 1)]).mean(0)

    def moments(part: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rows = head.take(part).sub_(shift)
        columns = transposed(rows)
        return rows.sum(0), inner_products(columns, columns)

    total, products = shift.new_zeros(width), shift.new_zeros(width, width)
    for part_total, part_products in thread_map(moments, ids.split(head.block_rows)):
        total += part_total
        products += part_products
    offset = total / len(ids)
    covariance = products.div_(len(ids)).addr_(offset, offset, alpha=-1)
    covariance /= covariance.diagonal().mean().clamp(min=torch.finfo(torch.float32).tiny)
    covariance.diagonal().add_(_RIDGE)
    factor = torch.linalg.cholesky_ex(covariance).L
    centre = shift + offset
    discriminant = torch.cholesky_solve((unused - centre)[:, None], factor)[:, 0]
    return Reference(centre, discriminant.nan_to_num_(0, 0, 0))
