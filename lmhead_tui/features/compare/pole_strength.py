"""Follow a pole's tokens into the other head, to see whether they still stand out there.

Deep vectors mix under the slightest change, so matching them would call most clusters gone.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.measures import PoleStrength
from lmhead_tui.features.compare.side import Passes, Side
from lmhead_tui.spectrum.result import RESOLVED_CUT


def follow(own: Side, other: Side, directions: torch.Tensor, passes: Passes) -> PoleStrength:
    """Measure how far the tokens of `own.followed` stand out, in their head and in the other.

    `directions` (f, d) are the counterparts of those vectors in the other head.
    """
    followed = list(own.followed)
    places = own.shared.places[own.spectrum.poles.ids[followed]]
    return PoleStrength(
        _deviations(own, own.right_vectors[followed], places, passes),
        _deviations(other, directions, places, passes),
    )


def _deviations(
    side: Side, directions: torch.Tensor, places: NDArray[np.int64], passes: Passes
) -> NDArray[np.float32]:
    """How far out the tokens at `places` (f, 2, k) lie, each towards its own pole."""
    advance = passes.advancer("Following sensitive vectors", len(places))
    mean_squares = (directions @ side.right_vectors.T * side.singular_values).square().sum(1)
    mean_squares /= side.head.shape[0]
    means = directions @ side.mean_row
    # Along a direction that was removed from the head, what is left is rounding error.
    least = RESOLVED_CUT * float(side.singular_values[0]) / side.head.shape[0] ** 0.5
    spreads = (mean_squares - means.square()).clamp(min=least**2).sqrt()
    deviations = np.full(places.shape, np.nan, np.float32)
    for row, held in enumerate(places != ABSENT):
        if held.any():
            scores = side.rows.take(torch.from_numpy(places[row][held])).float() @ directions[row]
            deviations[row][held] = ((scores - means[row]) / spreads[row]).numpy()
        advance(1)
    deviations[:, 1] *= -1
    return deviations
