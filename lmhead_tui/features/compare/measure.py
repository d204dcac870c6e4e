"""From two analysed heads to all that a comparison measures."""

import numpy as np
import torch

from lmhead_tui.compute.memory import check_memory
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.features.compare.clusters import picked
from lmhead_tui.features.compare.cross_products import CrossProducts, cross
from lmhead_tui.features.compare.difference import difference_of
from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.left_vectors import left_vectors
from lmhead_tui.features.compare.likeness import likeness_of
from lmhead_tui.features.compare.matching import match_vectors
from lmhead_tui.features.compare.measures import Matching, Measures
from lmhead_tui.features.compare.pole_strength import follow
from lmhead_tui.features.compare.side import Passes, Side
from lmhead_tui.spectrum.result import POLE_DEPTH, Poles


@full_precision()
def measure(a: Side, b: Side, count: int, depth: int, passes: Passes) -> Measures:
    """Measure A's `count` leading vectors against B's, with `depth` tokens for each pole."""
    check_memory(len(a.shared.ids), max(a.rows.shape[1], b.rows.shape[1]), passes.device)
    crossing = cross(a, [*range(count), *a.followed], b, [*b.followed], passes)
    matching, a_in_b, b_in_a = _relate(a, b, crossing, count, passes)

    matches = matching.matches[matching.matches != ABSENT]
    vectors_b = np.union1d(matches, np.arange(len(matching.index_cosines)))
    along_b = torch.cat([b.right_vectors[vectors_b], a_in_b[:count]])
    poles_b = passes.poles("Reading B's poles", b.rows, along_b, b.mean_row, depth)
    distances = None if crossing.distances is None else crossing.distances.numpy()
    differs = matching.same_basis and distances is not None and distances.any()
    return Measures(
        likeness=likeness_of(a.rows, b.rows, passes),
        matching=matching,
        poles_a=_leading_poles(a, count, depth, passes),
        poles_b=picked(poles_b, slice(len(vectors_b))),
        vectors_b=vectors_b,
        carried=picked(poles_b, slice(len(vectors_b), None)),
        distances=distances,
        difference=difference_of(a, b, depth, passes) if differs else None,
        strength_a=follow(a, b, a_in_b[count:], passes),
        strength_b=follow(b, a, b_in_a, passes),
    )


def _relate(
    a: Side, b: Side, crossing: CrossProducts, count: int, passes: Passes
) -> tuple[Matching, torch.Tensor, torch.Tensor]:
    """The matching, and the directions that stand in the other head for each crossed vector."""
    left_a, left_b = left_vectors(a, passes), left_vectors(b, passes)
    matching = match_vectors(left_a, left_b, crossing.a_in_b[:count])
    if matching.same_basis:
        return matching, a.right_vectors[crossing.of_a], b.right_vectors[crossing.of_b]
    return matching, left_b.rebuilding(crossing.a_in_b), left_a.rebuilding(crossing.b_in_a)


def _leading_poles(side: Side, count: int, depth: int, passes: Passes) -> Poles:
    """The join is in A's order, so if A has no other rows its analysis saves a pass."""
    if depth == POLE_DEPTH and len(side.shared.ids) == side.head.shape[0]:
        return picked(side.spectrum.poles, slice(count))
    directions = side.right_vectors[:count]
    return passes.poles("Reading A's poles", side.rows, directions, side.mean_row, depth)
