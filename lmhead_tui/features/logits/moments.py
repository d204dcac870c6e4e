"""Means, spreads and correlations of columns whose rows come a batch at a time."""

import numpy as np

from lmhead_tui.features.logits.laws import Floats


class Moments:
    """Batches are merged by Chan's update, which never subtracts two large sums."""

    def __init__(self, columns: int) -> None:
        self.count = 0
        self.mean: Floats = np.zeros(columns)
        self._squares = np.zeros(columns)
        self._products_with_first = np.zeros(columns)

    def add(self, rows: Floats) -> None:
        mean = rows.mean(0)
        centred, step = rows - mean, mean - self.mean
        share = len(rows) / (self.count + len(rows))
        self._squares += (centred**2).sum(0) + self.count * share * step**2
        self._products_with_first += centred[:, 0] @ centred + self.count * share * step[0] * step
        self.mean = self.mean + share * step
        self.count += len(rows)

    @property
    def std(self) -> Floats:
        """The sample's, and 0 for one row."""
        return np.sqrt(self._squares / max(self.count - 1, 1))

    def correlation_with_first(self, column: int) -> float | None:
        scale = np.sqrt(self._squares[0] * self._squares[column])
        return float(np.clip(self._products_with_first[column] / scale, -1, 1)) if scale else None
