"""From two analysed heads to all that a comparison measures."""

import numpy as np
import torch

from lmhead_tui.analysis.memory import check_memory
from lmhead_tui.compare.clusters import picked
from lmhead_tui.compare.crossing import cross
from lmhead_tui.compare.difference import difference_of
from lmhead_tui.compare.join import ABSENT
from lmhead_tui.compare.matching import match_vectors
from lmhead_tui.compare.result import Measures
from lmhead_tui.compare.side import Passes, Side, shared_lengths
from lmhead_tui.compare.standing import fitted_directions, follow


def measure(a: Side, b: Side, count: int, depth: int, passes: Passes) -> Measures:
    """For A's `count` leading vectors, with `depth` tokens of each pole."""
    check_memory(len(a.shared.ids), max(a.rows.shape[1], b.rows.shape[1]), passes.device)
    lengths_a, lengths_b = shared_lengths(a, passes), shared_lengths(b, passes)
    crossing = cross(a, [*range(count), *a.followed], b, [*b.followed], passes)
    matching = match_vectors(a, b, crossing.a_in_b[:count], lengths_a, lengths_b)

    leading = a.right_vectors[:count]
    matches = matching.matches[matching.matches != ABSENT]
    vectors_b = np.union1d(matches, np.arange(len(matching.index_cosines)))
    along_b = [b.right_vectors[vectors_b], *([leading] if matching.same_basis else [])]
    poles_a = passes.poles("Reading A's poles", a.rows, leading, a.mean_row, depth)
    poles_b = passes.poles("Reading B's poles", b.rows, torch.cat(along_b), b.mean_row, depth)

    if matching.same_basis:
        a_in_b, b_in_a = a.right_vectors[[*a.followed]], b.right_vectors[[*b.followed]]
    else:
        a_in_b = fitted_directions(crossing.a_in_b[count:], b, lengths_b)
        b_in_a = fitted_directions(crossing.b_in_a, a, lengths_a)
    distances = None if crossing.distances is None else crossing.distances.numpy()
    differs = matching.same_basis and distances is not None and distances.any()
    return Measures(
        matching=matching,
        poles_a=poles_a,
        poles_b=picked(poles_b, slice(len(vectors_b))),
        vectors_b=vectors_b,
        on_basis=picked(poles_b, slice(len(vectors_b), None)) if matching.same_basis else None,
        distances=distances,
        difference=difference_of(a, b, depth, passes) if differs else None,
        standing_a=follow(a, b, a_in_b, passes),
        standing_b=follow(b, a, b_in_a, passes),
    )
