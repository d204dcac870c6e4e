"""Fold contexts into a run's summary as they come, in memory that does not grow with them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields

import numpy as np

from lmhead_tui.features.logits.baselines import collapse, mean_line
from lmhead_tui.features.logits.laws import Floats, LogLinear
from lmhead_tui.features.logits.measures import FIGURES, Measures
from lmhead_tui.features.logits.moments import Moments
from lmhead_tui.features.logits.protocol import Cutoffs
from lmhead_tui.features.logits.result import (
    Correlations,
    FileSummary,
    Fit,
    Histogram,
    Line,
    NormalisedSpectrum,
)

_BARS = 32
_BINS_PER_BAR = 512
# The columns are alpha, what it is correlated with, and then every figure at every K.
_FIRST_FIGURE = 1 + len(fields(Correlations))


class Accumulator:
    def __init__(self, names: Sequence[str], cutoffs: Cutoffs) -> None:
        self._cutoffs = cutoffs
        columns = _FIRST_FIGURE + len(cutoffs.ks) * len(FIGURES)
        self._all = Moments(columns)
        self._files = [(name, Moments(columns)) for name in names]
        self._spectra = Moments(cutoffs.k)

    def add(self, measures: Measures, normalised: Floats) -> None:
        alpha, nll = measures.figure("alpha", self._cutoffs.lead), measures.nll
        predictive = [measures.entropy, nll, np.log(measures.ranks), np.exp(-nll)]
        rows = np.column_stack([alpha, *predictive, measures.fits.reshape(len(measures), -1)])
        self._all.add(rows)
        self._spectra.add(normalised)
        for text in np.unique(measures.texts):
            self._files[text][1].add(rows[measures.texts == text])

    def overall(self) -> FileSummary:
        return self._summary("", self._all)

    def files(self) -> list[FileSummary]:
        return [self._summary(name, moments) for name, moments in self._files if moments.count]

    def across_files(self) -> list[Line]:
        means = [self._by_cutoff(moments.mean) for _, moments in self._files if moments.count]
        if len(means) < 2:
            return []
        lines = np.array(means)[:, :, : len(LogLinear._fields)]
        return [mean_line(k, lines[:, place]) for place, k in enumerate(self._cutoffs.ks)]

    def spectrum(self) -> NormalisedSpectrum:
        ranks = self._cutoffs.ranks[self._cutoffs.ranks <= self._cutoffs.k]
        mean, std = self._spectra.mean, self._spectra.std
        return NormalisedSpectrum(
            ranks.tolist(), mean[ranks - 1].tolist(), std[ranks - 1].tolist(), collapse(mean)
        )

    def _by_cutoff(self, columns: Floats) -> Floats:
        return columns[_FIRST_FIGURE:].reshape(-1, len(FIGURES))

    def _summary(self, name: str, moments: Moments) -> FileSummary:
        fits = []
        means, stds = self._by_cutoff(moments.mean).tolist(), self._by_cutoff(moments.std).tolist()
        for k, mean, std in zip(self._cutoffs.ks, means, stds, strict=True):
            named = dict(zip([*FIGURES, *(f"{f}_std" for f in FIGURES)], mean + std, strict=True))
            fits.append(Fit(k, *(named[field.name] for field in fields(Fit)[1:])))
        correlations = Correlations(*map(moments.correlation_with_first, range(1, _FIRST_FIGURE)))
        return FileSummary(name, moments.count, fits, correlations)


def distribution(batches: Callable[[], Iterable[Floats]]) -> tuple[Histogram, float]:
    """A histogram and the median, to 1/16,384 of the range, in two passes over the values."""
    low, high = np.inf, -np.inf
    for values in batches():
        low, high = min(low, values.min()), max(high, values.max())
    edges = np.linspace(low, max(high, low + 1e-6), _BARS * _BINS_PER_BAR + 1)
    counts = np.zeros(len(edges) - 1, np.int64)
    for values in batches():
        counts += np.histogram(values, edges)[0]
    middle = np.searchsorted(counts.cumsum(), [(counts.sum() + 1) // 2, counts.sum() // 2 + 1])
    bars = Histogram(edges[::_BINS_PER_BAR].tolist(), counts.reshape(_BARS, -1).sum(1).tolist())
    return bars, float(edges[middle].mean())
