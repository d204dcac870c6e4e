"""What a run over text comes to: its charts, and then its tables."""

import numpy as np

from lmhead_tui.features.logits.charts import Chart, against_k, normalised_spectra, training_charts
from lmhead_tui.features.logits.conclusion import conclusion
from lmhead_tui.features.logits.study import Study, weights_label
from lmhead_tui.features.logits.tables import tables_of
from lmhead_tui.tui.screens.logits.drawing import Drawing, table_lines
from lmhead_tui.tui.screens.logits.host import LogitsHost
from lmhead_tui.tui.text import BOLD, DIM, Line, line, wrapped
from lmhead_tui.tui.widgets.pane import TextPane
from lmhead_tui.tui.widgets.plot import Histogram

_QUANTILES = 20_000
_LEAST_CHART_HEIGHT = 12


class StudyPane(TextPane):
    """The charts and tables of a whole run."""

    HELP = (
        "The figures for the whole text. Even an untrained model has a high R², so go by alpha, "
        "which only training makes steep. Scroll down for the normalised spectra and the tables."
    )
    HINTS = ("page_down more", "run run on files", "type type a text")
    host: LogitsHost

    def __init__(self, host: LogitsHost) -> None:
        super().__init__(host, "Summary", self._lines)
        self._made: tuple[object, list[Line]] = (None, [])

    def _lines(self, width: int) -> list[Line]:
        study, height = self.host.study, self.content_size.height
        if study is None:
            return [[], *wrapped(self.host.invitation, width, DIM)]
        if self._made[0] != (study, width, height):
            self._made = (study, width, height), _study_lines(study, width, height)
        return self._made[1]


def _study_lines(study: Study, width: int, height: int) -> list[Line]:
    """The first page is the conclusion, R² against K, and the histogram of alpha."""
    geometry, bars = study.geometry, max(height // 5, 3)
    named = {weights_label(geometry): study}
    edges, counts = geometry.alpha_histogram.edges, geometry.alpha_histogram.counts
    # Evenly spaced quantiles have the stored bins' shape at any width.
    shares = np.linspace(0, geometry.contexts, _QUANTILES)
    histogram = Histogram(np.interp(shares, np.r_[0, np.cumsum(counts)], edges))
    opening = wrapped(conclusion(geometry), width, BOLD)
    chart_height = max(height - len(opening) - bars - 1, _LEAST_CHART_HEIGHT)
    lines = [
        *opening,
        *_chart_lines(against_k(named, "r2"), width, chart_height),
        line(
            (f"alpha at K = {geometry.k:,}", BOLD), (f"  median {geometry.alpha_median:.3f}", DIM)
        ),
        *histogram.draw(width, bars, geometry.alpha_median),
    ]
    for chart in (normalised_spectra(named), *training_charts(study)):
        lines += [[], *_chart_lines(chart, width, max(height // 2, _LEAST_CHART_HEIGHT))]
    for table in tables_of(study):
        lines += [[], *table_lines(table, width)]
    return lines


def _chart_lines(chart: Chart, width: int, height: int) -> list[Line]:
    return [line((chart.title, BOLD)), *Drawing(chart).draw(width, height - 1)]
