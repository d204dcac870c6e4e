"""Split a row of the head into a part for each of its topics and a rest.

A logit is linear in its row. So for any hidden state h,

    h·row = h·mean_row + Σ h·parts[i] + h·rest

holds exactly, and says how much of the logit came from each topic.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from lmhead_tui.features.topics.result import Topics
from lmhead_tui.features.topics.whitening import Whitening
from lmhead_tui.spectrum.result import Spectrum

_CANDIDATES = 16


@dataclass(frozen=True, eq=False)
class RowSplit:
    """`row - mean_row` is `parts.sum(0) + rest`."""

    topics: NDArray[np.int64]
    """(m,)"""
    parts: NDArray[np.float64]
    """(m, d), each a multiple of its topic's direction."""
    rest: NDArray[np.float64]
    """(d,)"""


class Splitter:
    """Splits rows as they were analysed, so with `--fold-norm` they include the norm's gain."""

    def __init__(self, topics: Topics, spectrum: Spectrum) -> None:
        whitening = Whitening.of(spectrum)
        self._axes, self._whiten = topics.axes, whitening.matrix
        self.mean_row = spectrum.mean_row
        self.directions: NDArray[np.float32] = (topics.axes * whitening.scales) @ whitening.basis
        """(n, d) what a row gains from one unit of each topic."""

    def amounts_map(self, among: NDArray[np.int64]) -> NDArray[np.float64]:
        """(m, d) the linear map from a row, less the mean row, to its amounts of m topics.

        The amounts are the least-squares fit of the whitened row by those topics' axes.
        """
        return np.linalg.pinv(self._axes[among].T.astype(np.float64)) @ self._whiten

    def topics_of(self, row: NDArray[np.floating]) -> NDArray[np.int64]:
        """The few topics that a row is made of, largest amount first.

        There can be more topics than dimensions, and a fit by all of them would smear a row over
        hundreds. So the nearest are fitted, and those with a positive amount are kept.
        """
        if not len(self._axes):
            return np.empty(0, np.int64)
        whitened = self._whiten @ (row - self.mean_row)
        nearest = np.argsort(-(self._axes @ whitened), kind="stable")[:_CANDIDATES]
        amounts = nnls(self._axes[nearest].T, whitened)[0]
        return nearest[np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]]

    def split(self, row: NDArray[np.floating], among: NDArray[np.int64] | None = None) -> RowSplit:
        """Split a row among the given topics, in which case it is linear, or among its own."""
        among = self.topics_of(row) if among is None else among
        centred = row - self.mean_row
        parts = (self.amounts_map(among) @ centred)[:, None] * self.directions[among]
        return RowSplit(among, parts, centred - parts.sum(0))
