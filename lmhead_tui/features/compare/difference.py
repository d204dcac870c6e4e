"""The leading vectors of B - A: the groups of tokens that moved together."""

import torch

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.features.compare.clusters import turned
from lmhead_tui.features.compare.measures import DIFFERENCE_VECTORS, Difference
from lmhead_tui.features.compare.rows import subtracted
from lmhead_tui.features.compare.side import Passes, Side
from lmhead_tui.spectrum.gram import gram_and_mean, right_vectors
from lmhead_tui.spectrum.result import RESOLVED_CUT

_ROUNDING = 1e-6  # Of A's largest singular value: what float32 leaves of a uniform shift.


def difference_of(a: Side, b: Side, depth: int, passes: Passes) -> Difference | None:
    """Return the leading vectors of B - A, or None if the rows only shifted as a whole.

    The difference is centred, since shifting every row changes no probability. A whole SVD would
    project on all d vectors, at twice the cost of the rest of the comparison.
    """
    count, width = a.rows.shape

    def leading(stream: RowStream) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        gram, mean = gram_and_mean(stream, passes.advancer("Taking the difference", count))
        gram.addr_(mean, mean, alpha=-count)
        passes.progress("Finding the difference's vectors", 0, 0)
        directions = right_vectors(gram, min(DIFFERENCE_VECTORS, width, count))
        exact = directions.double()
        # vᵀGv, from G's upper triangle.
        squares = ((2 * exact @ gram.triu_() - exact * gram.diagonal()) * exact).sum(1)
        return directions.cpu(), squares.clamp(min=0).sqrt().cpu(), mean.float().cpu()

    zeros = torch.zeros(width)
    directions, values, mean = passes.over(subtracted(a.rows, b.rows, zeros), leading)
    real = values > max(RESOLVED_CUT * values[0], _ROUNDING * a.singular_values[0])
    if not real.any():
        return None
    centred = subtracted(a.rows, b.rows, mean)
    poles = passes.poles("Reading the difference", centred, directions[real], zeros, depth)
    flipped = -poles.scores[:, 1, 0] > poles.scores[:, 0, 0]
    return Difference(values[real].numpy(), turned(poles, flipped))
