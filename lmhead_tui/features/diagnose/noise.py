"""Tell rows that were drawn at random from trained ones, which favour a few directions."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from lmhead_tui.features.diagnose.survey import Floats, Ids, Mask, Matrix, evenly, lengths

_DIRECTIONS = 16
_POWER_ROUNDS = 3
_NOISE_EDGE = 1.15
"""A sample of noise can pass the theoretical largest singular value by a few percent."""
_COLLAPSED = 0.01
_TAIL = 10
"""Noise exceeds `_most_energy` with a probability under exp(-_TAIL)."""
_NEIGHBOUR_DEVIATIONS = 6.2
_TRIED_FIRST = 48
_LEAST_WITH_NEIGHBOURS = 0.9
_LIKE_LENGTH = 1.25
_NORMAL_MAD = 0.6745
_TINY = 1e-30


def is_noise(matrix: Matrix) -> bool:
    """Whether the rows have no direction in common beyond their mean."""
    if matrix.spread <= _COLLAPSED * np.linalg.norm(matrix.mean):
        return True
    centred = matrix.sample - matrix.sample.mean(0)
    centred /= np.where((scales := centred.std(0)) > 0, scales, 1)
    largest = np.linalg.norm(centred @ _leading_directions(centred), 2)
    # No singular value of an n x d matrix of unit noise lies far past √n + √d.
    return bool(largest < _NOISE_EDGE * sum(map(math.sqrt, centred.shape)))


class NoiseTest:
    """Noise favours none of the matrix's leading directions, and resembles no token's row."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix

    def drawn_around(self, centre: Floats, ids: Ids) -> Mask:
        """Which rows are `centre` plus noise, as far as that can be told from a trained row."""
        offsets = self._matrix.take(ids) - centre
        drawn = self._even(offsets)
        if not drawn.any():
            return drawn
        alone, is_telling = self._search(ids[drawn], even=True)
        if not is_telling:
            # Some trained rows here are even and have no neighbour, so only length can tell.
            usual = self._matrix.sample - centre
            ratios = lengths(offsets[drawn])[:, None] / lengths(usual[self._even(usual)]).clip(
                _TINY
            )
            alone &= ~((ratios > 1 / _LIKE_LENGTH) & (ratios < _LIKE_LENGTH)).any(1)
        drawn[drawn] = alone
        return drawn

    def drawn_like_the_rest(self, ids: Ids) -> Mask:
        """Which rows are noise with the trained rows' own mean and covariance."""
        ratios = lengths(self._matrix.take(ids) - self._matrix.mean) / self._matrix.spread
        drawn = (ratios > _LIKE_LENGTH**-2) & (ratios < _LIKE_LENGTH**2)
        if drawn.any():
            alone, is_telling = self._search(ids[drawn], even=False)
            drawn[drawn] = alone & is_telling
        return drawn

    def _search(self, ids: Ids, even: bool) -> tuple[Mask, bool]:
        """Which rows resemble no other, and whether trained rows nearly always do resemble one."""
        matrix = self._matrix
        # Padding rows often resemble each other, which a search of all rows would find last.
        likely = [(matrix.sample_ids, matrix.sample), (ids, matrix.take(ids))]
        alone = ~self._has_neighbour(ids, likely, even)
        if not alone.any():
            return alone, True
        # A few stand for the rest, if they agree.
        few, controls = evenly(ids[alone], _TRIED_FIRST), evenly(matrix.sample_ids, _TRIED_FIRST)
        found = self._has_neighbour(np.concatenate([few, controls]), matrix.blocks(), even)
        if len(few) == alone.sum():
            alone[alone] = ~found[: len(few)]
        elif found[: len(few)].any():
            alone[alone] = ~self._has_neighbour(ids[alone], matrix.blocks(), even)
        return alone, bool(found[len(few) :].mean() >= _LEAST_WITH_NEIGHBOURS)

    def _has_neighbour(self, ids: Ids, blocks: Iterable[tuple[Ids, Floats]], even: bool) -> Mask:
        """Whether some row is closer in direction than chance allows, the leading ones aside."""
        found, queries = np.zeros(len(ids), np.bool_), self._matrix.take(ids)
        queries -= (queries @ self._basis) @ self._basis.T
        queries /= lengths(queries).clip(_TINY)[:, None]
        chance = np.full(len(ids), queries.shape[1] ** -0.5)
        if not even:
            cosines = self._cosines(queries, self._matrix.sample)
            chance = np.median(np.abs(cosines), axis=1) / _NORMAL_MAD
        for others, rows in blocks:
            left = np.flatnonzero(~found)
            cosines = self._cosines(queries[left], rows)
            cosines[ids[left, None] == others] = 0
            found[left] = cosines.max(1) > _NEIGHBOUR_DEVIATIONS * chance[left]
            if found.all():
                break
        return found

    def _cosines(self, queries: Floats, rows: Floats) -> Floats:
        """Return the cosines of the queries with the rows, leaving out the leading directions."""
        whole = np.square(lengths(rows))
        # A row that lies along those directions leaves only rounding error.
        left = np.maximum(whole - np.square(lengths(rows @ self._basis)), 1e-4 * whole + _TINY)
        cosines: Floats = queries @ rows.T / np.sqrt(left)
        return cosines

    def _even(self, offsets: Floats) -> Mask:
        width, count = self._basis.shape
        energies = np.square(offsets @ self._basis) * width
        squares = np.square(lengths(offsets))
        along_mean = energies[:, 0] <= 2 * _TAIL * squares
        return along_mean & (energies.sum(1) <= _most_energy(count) * squares)

    @cached_property
    def _basis(self) -> Floats:
        """(d, k), orthonormal, with the mean row's direction first."""
        matrix = self._matrix
        leading = _leading_directions(matrix.sample - matrix.mean)
        return np.linalg.qr(np.column_stack([matrix.mean, leading])).Q


def _most_energy(directions: int) -> float:
    """Laurent and Massart's bound on a sum of squared normal variables."""
    return directions + 2 * math.sqrt(directions * _TAIL) + 2 * _TAIL


def _leading_directions(rows: Floats) -> Floats:
    """(d, k), by power iteration, which costs little even at the largest widths."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], _DIRECTIONS), np.float32)
    for _ in range(_POWER_ROUNDS):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    return basis
