"""Judge from a token's rows whether training changed them. docs/diagnosing.md has the method."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmhead_tui.features.diagnose.noise import NoiseTest
from lmhead_tui.features.diagnose.result import RowState
from lmhead_tui.features.diagnose.survey import Floats, Ids, Mask, Matrix, batches, lengths
from lmhead_tui.features.diagnose.unused import UnusedGroup

# Distances, in units of the matrix's spread.
SAME = 0.012
_ZERO = 0.001
"""This is far below `SAME`, since a fine-tune can make a very short input row work."""
_COPY = 0.02
_NEAR_UNUSED = 0.05
"""A marker that SmolLM2 never learned lies 0.03 from its unused rows, and a working one 0.14."""
_GROUP_RADII = 1.3
_MEAN_MULTIPLES = 0.9, 1.05
"""The mean shrinks a little when padding or small added rows are counted in."""


@dataclass(frozen=True, eq=False)
class RowJudge:
    """Judges whether training changed the rows of one matrix: the head or the embedding."""

    matrix: Matrix
    unused: Sequence[UnusedGroup]
    reserved: Mask
    """Special and added tokens and padding, among which a later row is the copy."""
    newcomers: Mask
    """Added tokens that no template or stop setting uses."""
    quantisation: float
    """The error of a stored row, as a share of its length."""
    spellings: Callable[[int], list[list[int]]]
    """The ways in which older tokens spell an added token."""

    @cached_property
    def noise(self) -> NoiseTest:
        """Return the test of whether a row of this matrix was drawn at random."""
        return NoiseTest(self.matrix)

    def states(self, ids: Ids, not_noise: Collection[int] = ()) -> dict[int, RowState]:
        """Judge each token's row. The slow test for noise is skipped for those in `not_noise`."""
        found = (self._states(batch, not_noise) for batch in batches(ids))
        return {key: state for states in found for key, state in states.items()}

    def _states(self, ids: Ids, not_noise: Collection[int]) -> dict[int, RowState]:
        matrix, states = self.matrix, dict.fromkeys(ids.tolist(), RowState.TRAINED)
        left, rows = ids, matrix.take(ids)

        def settle(state: RowState, mask: Mask) -> None:
            nonlocal left, rows
            states.update(dict.fromkeys(left[mask].tolist(), state))
            left, rows = left[~mask], rows[~mask]

        settle(RowState.NON_FINITE, ~matrix.finite[left])
        settle(RowState.ZERO, lengths(rows) < _ZERO * matrix.spread)
        settle(RowState.MEAN, self._at_mean(rows))
        settle(RowState.UNUSED, self._among_unused(rows))
        twins = self._twins(left, rows)
        # Nothing tells which of two equal added rows came first.
        alike = (twins >= 0) & self.newcomers[left] & self.newcomers[twins]
        copied = (twins >= 0)[~alike]
        settle(RowState.ALIKE, alike)
        settle(RowState.COPIED, copied)
        settle(RowState.PIECES, self._at_pieces(left, rows))
        settle(RowState.TRAINED, np.isin(left, list(not_noise)))
        for centre in (np.zeros_like(matrix.mean), matrix.mean):
            if len(left):
                settle(RowState.RANDOM, self.noise.drawn_around(centre, left))
        return states

    def _at_mean(self, rows: Floats) -> Mask:
        mean = self.matrix.mean
        multiples = (rows @ mean / max(float(mean @ mean), 1e-30)).clip(*_MEAN_MULTIPLES)
        return lengths(rows - np.outer(multiples, mean)) < SAME * self.matrix.spread

    def _among_unused(self, rows: Floats) -> Mask:
        within, spread = np.zeros(len(rows), np.bool_), self.matrix.spread
        for group in self.unused:
            length = float(np.linalg.norm(group.centre))
            # Unused input rows decay toward zero, and a short row beside them can be a trained one.
            near = np.hypot(_NEAR_UNUSED * min(length, spread), self.quantisation * length)
            reach = max(near, _GROUP_RADII * group.radius)
            within |= lengths(rows - group.centre) < reach
        return within

    def _at_pieces(self, ids: Ids, rows: Floats) -> Mask:
        """Which rows are the sum, the mean or another multiple of their text's old tokens."""
        found = np.zeros(len(ids), np.bool_)
        spelled = [(at, one) for at, key in enumerate(ids.tolist()) for one in self.spellings(key)]
        if spelled:
            places, spellings = zip(*spelled, strict=True)
            starts = np.cumsum([0, *map(len, spellings[:-1])])
            sums = np.add.reduceat(self.matrix.take(np.concatenate(spellings)), starts)
            own = rows[list(places)]
            multiples = (own * sums).sum(1) / np.square(lengths(sums)).clip(1e-30)
            scales = np.minimum(lengths(own), self.matrix.spread)
            found[np.array(places)[lengths(own - multiples[:, None] * sums) < _COPY * scales]] = (
                True
            )
        return found

    def _twins(self, ids: Ids, rows: Floats) -> Ids:
        """Another row that each one equals, or -1. A row is not faulted for its own copies."""
        finite, order = self.matrix.finite, np.arange(len(self.reserved))
        twins = self._equal_rows(ids, rows, finite)
        is_pair = self.newcomers[ids] & self.newcomers[twins]
        for at in np.flatnonzero((twins > ids) & self.reserved[twins] & ~is_pair):
            older = finite & ~(self.reserved & (order > ids[at]))
            twins[at] = self._equal_rows(ids[[at]], rows[[at]], older)[0]
        return twins

    def _equal_rows(self, ids: Ids, rows: Floats, among: Mask) -> Ids:
        nearest = self.matrix.nearest(ids, among)
        scales = np.minimum(lengths(rows), self.matrix.spread)
        is_equal = lengths(rows - self.matrix.take(nearest)) < _COPY * scales
        return np.where(is_equal & among[nearest] & (nearest != ids), nearest, -1)
