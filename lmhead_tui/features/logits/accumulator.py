"""Summarise contexts as they are measured, in memory that does not grow with their number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields

import numpy as np

from lmhead_tui.features.logits.baselines import collapse, mean_line
from lmhead_tui.features.logits.laws import Floats, LogLinear
from lmhead_tui.features.logits.measures import FIT_COLUMNS, Measures
from lmhead_tui.features.logits.result import (
    AlphaCorrelations,
    AlphaHistogram,
    LineFit,
    LogitFileSummary,
    MeanFit,
    NormalisedSpectrum,
)
from lmhead_tui.features.logits.sampling_plan import Cutoffs

_BARS = 32
_BINS_PER_BAR = 512
# The columns are alpha, what it is correlated with, and then every figure at every K.
_FIRST_FIT_COLUMN = 1 + len(fields(AlphaCorrelations))


class Moments:
    """Running means, standard deviations and correlations of columns, a batch of rows at a time.

    Batches are merged by Chan's update, which never subtracts two large sums.
    """

    def __init__(self, columns: int) -> None:
        self.count = 0
        self.mean: Floats = np.zeros(columns)
        self._squares = np.zeros(columns)
        self._products_with_first = np.zeros(columns)

    def add(self, rows: Floats) -> None:
        """Take in a batch of rows."""
        mean = rows.mean(0)
        centred, step = rows - mean, mean - self.mean
        share = len(rows) / (self.count + len(rows))
        self._squares += (centred**2).sum(0) + self.count * share * step**2
        self._products_with_first += centred[:, 0] @ centred + self.count * share * step[0] * step
        self.mean = self.mean + share * step
        self.count += len(rows)

    @property
    def std(self) -> Floats:
        """Return each column's sample standard deviation, which is 0 for one row."""
        return np.sqrt(self._squares / max(self.count - 1, 1))

    def correlation_with_first(self, column: int) -> float | None:
        """Return a column's correlation with the first, or None if either is constant."""
        scale = np.sqrt(self._squares[0] * self._squares[column])
        return float(np.clip(self._products_with_first[column] / scale, -1, 1)) if scale else None


class Accumulator:
    def __init__(self, names: Sequence[str], cutoffs: Cutoffs) -> None:
        self._cutoffs = cutoffs
        columns = _FIRST_FIT_COLUMN + len(cutoffs.ks) * len(FIT_COLUMNS)
        self._all = Moments(columns)
        self._files = [(name, Moments(columns)) for name in names]
        self._spectra = Moments(cutoffs.k)

    def add(self, measures: Measures, normalised: Floats) -> None:
        """Take in a batch of contexts, with their normalised spectra."""
        alpha, nll = measures.fit_column("alpha", self._cutoffs.k_index), measures.nll
        predictive = [measures.entropy, nll, np.log(measures.ranks), np.exp(-nll)]
        rows = np.column_stack([alpha, *predictive, measures.fits.reshape(len(measures), -1)])
        self._all.add(rows)
        self._spectra.add(normalised)
        for text in np.unique(measures.texts):
            self._files[text][1].add(rows[measures.texts == text])

    def overall(self) -> LogitFileSummary:
        """Summarise all the contexts together."""
        return self._summary("", self._all)

    def files(self) -> list[LogitFileSummary]:
        """Summarise each file that gave any contexts."""
        return [self._summary(name, moments) for name, moments in self._files if moments.count]

    def across_files(self) -> list[LineFit]:
        """Return the mean and spread of the files' fits at each K, or nothing for one file."""
        means = [self._by_cutoff(moments.mean) for _, moments in self._files if moments.count]
        if len(means) < 2:
            return []
        lines = np.array(means)[:, :, : len(LogLinear._fields)]
        return [mean_line(k, lines[:, place]) for place, k in enumerate(self._cutoffs.ks)]

    def spectrum(self) -> NormalisedSpectrum:
        """Return the mean and spread of the normalised spectra."""
        ranks = self._cutoffs.ranks[self._cutoffs.ranks <= self._cutoffs.k]
        mean, std = self._spectra.mean, self._spectra.std
        return NormalisedSpectrum(
            ranks.tolist(), mean[ranks - 1].tolist(), std[ranks - 1].tolist(), collapse(mean)
        )

    def _by_cutoff(self, columns: Floats) -> Floats:
        return columns[_FIRST_FIT_COLUMN:].reshape(-1, len(FIT_COLUMNS))

    def _summary(self, name: str, moments: Moments) -> LogitFileSummary:
        fits = []
        means, stds = self._by_cutoff(moments.mean).tolist(), self._by_cutoff(moments.std).tolist()
        for k, mean, std in zip(self._cutoffs.ks, means, stds, strict=True):
            named = dict(
                zip([*FIT_COLUMNS, *(f"{f}_std" for f in FIT_COLUMNS)], mean + std, strict=True)
            )
            fits.append(MeanFit(k, *(named[field.name] for field in fields(MeanFit)[1:])))
        correlations = AlphaCorrelations(
            *map(moments.correlation_with_first, range(1, _FIRST_FIT_COLUMN))
        )
        return LogitFileSummary(name, moments.count, fits, correlations)


def distribution(batches: Callable[[], Iterable[Floats]]) -> tuple[AlphaHistogram, float]:
    """A histogram and the median, to 1/16,384 of the range, in two passes over the values."""
    low, high = np.inf, -np.inf
    for values in batches():
        low, high = min(low, values.min()), max(high, values.max())
    edges = np.linspace(low, max(high, low + 1e-6), _BARS * _BINS_PER_BAR + 1)
    counts = np.zeros(len(edges) - 1, np.int64)
    for values in batches():
        counts += np.histogram(values, edges)[0]
    middle = np.searchsorted(counts.cumsum(), [(counts.sum() + 1) // 2, counts.sum() // 2 + 1])
    bars = AlphaHistogram(
        edges[::_BINS_PER_BAR].tolist(), counts.reshape(_BARS, -1).sum(1).tolist()
    )
    return bars, float(edges[middle].mean())
