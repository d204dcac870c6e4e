"""Judge from a token's rows whether training ever changed them. docs/diagnose.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmhead_tui.features.diagnose.noise import NoiseTest
from lmhead_tui.features.diagnose.result import RowState
from lmhead_tui.features.diagnose.survey import Floats, Ids, Mask, Matrix, batches, lengths
from lmhead_tui.features.diagnose.unused import UnusedGroup

# Distances, in units of the matrix's spread.
SAME = 0.012
_COPY = 0.02
_NEAR_UNUSED = 0.05
"""A marker that SmolLM2 never learned lies 0.03 from its unused rows, and a working one 0.14."""
_GROUP_RADII = 1.3
_MEAN_MULTIPLES = 0.9, 1.05
"""The mean shrinks a little when padding or small added rows are counted in."""


@dataclass(frozen=True, eq=False)
class RowJudge:
    """Of one matrix, the head or the input embedding."""

    matrix: Matrix
    unused: Sequence[UnusedGroup]
    reserved: Mask
    """Special and added tokens and padding, among which a later row is the copy."""
    stops: Mask
    quantisation: float
    """The error of a stored row, as a share of its length."""

    @cached_property
    def noise(self) -> NoiseTest:
        return NoiseTest(self.matrix)

    def states(self, ids: Ids) -> dict[int, RowState]:
        return {key: state for batch in batches(ids) for key, state in self._states(batch).items()}

    def _states(self, ids: Ids) -> dict[int, RowState]:
        matrix, states = self.matrix, dict.fromkeys(ids.tolist(), RowState.TRAINED)
        left, rows = ids, matrix.take(ids)

        def settle(state: RowState, mask: Mask) -> None:
            nonlocal left, rows
            states.update(dict.fromkeys(left[mask].tolist(), state))
            left, rows = left[~mask], rows[~mask]

        settle(RowState.NON_FINITE, ~matrix.finite[left])
        settle(RowState.ZERO, lengths(rows) < SAME * matrix.spread)
        settle(RowState.MEAN, self._at_mean(rows))
        settle(RowState.UNUSED, self._among_unused(rows))
        twins = self._twins(left, rows)
        is_source = self.reserved[twins] & (twins > left)
        # Nothing tells which of two equal rows came first, unless one of them stops generation.
        alike = (twins >= 0) & is_source & ~self.stops[left]
        copied = ((twins >= 0) & ~is_source)[~alike]
        settle(RowState.ALIKE, alike)
        settle(RowState.COPIED, copied)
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

    def _twins(self, ids: Ids, rows: Floats) -> Ids:
        """Another row that each one equals, or -1."""
        nearest = self.matrix.nearest(ids, self.matrix.finite)
        scales = np.minimum(lengths(rows), self.matrix.spread)
        return np.where(lengths(rows - self.matrix.take(nearest)) < _COPY * scales, nearest, -1)


def combined(output: RowState, input_: RowState | None, is_generated: bool) -> RowState:
    """A token's state, from those of its row in the head and of its untied input row.

    A token that only prompts hold is never the right answer, so its row in the head is unused
    and does not matter. Trained input rows often pass for noise, so that is no proof alone.
    """
    if input_ is None:
        return output
    if input_ not in (RowState.TRAINED, RowState.RANDOM):
        return input_
    if is_generated or (input_ is RowState.RANDOM and output is not RowState.UNUSED):
        return output
    return RowState.TRAINED
