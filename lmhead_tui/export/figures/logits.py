"""The sorted logits on text: their shape, and the slope beside what noise gives."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from lmhead_tui.export.figures.curves import add_legend, finish, model_names, under
from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.style import COLOURS, series_style
from lmhead_tui.features.logits.charts import Chart, against_k, normalised_spectra, training_charts
from lmhead_tui.features.logits.study import Study

_MOST_MARKED = 12
_WIDTH, _HEIGHT, _LEGEND_LINE = 3.4, 2.9, 0.2  # In inches.


def logit_panels(studies: Sequence[Study]) -> list[Panel]:
    """Return the panels on logits. Baselines and checkpoints come from the first study."""
    first, names = studies[0], model_names([study.model for study in studies])
    named = dict(zip(names, studies, strict=True))
    size = _WIDTH, _HEIGHT + _LEGEND_LINE * (len(studies) - 1)
    shape, *others = (
        Panel(chart.title, partial(_draw_chart, chart), size)
        for chart in (
            normalised_spectra(named),
            against_k(named, "alpha"),
            against_k(named, "r2"),
            *training_charts(first),
        )
    )
    return [shape, Panel("alpha in each context", partial(_draw_alphas, named), size), *others]


def _draw_chart(chart: Chart, axes: Axes) -> None:
    entries = []
    for index, curve in enumerate(chart.curves):
        style = series_style(index, np.size(curve.x) <= _MOST_MARKED)
        drawn: Artist
        if curve.band:
            (drawn,) = axes.fill(curve.x, curve.y, color=COLOURS["accent"], alpha=0.18, lw=0)
        else:
            (drawn,) = axes.plot(curve.x, curve.y, zorder=3 - curve.dashed / 2, **style)
        entries.append((drawn, curve.label))
    axes.set_xscale("log" if chart.log_x else "linear")
    axes.set_yscale("log" if chart.log_y else "linear")
    finish(axes, chart.x_label, chart.y_label)
    if len(entries) > 1:
        columns = 2 if max(len(label) for _, label in entries) <= 22 else 1
        add_legend(axes, entries, ncols=columns, columnspacing=1, **under(axes))


def _draw_alphas(studies: dict[str, Study], axes: Axes) -> None:
    entries = []
    for index, (name, study) in enumerate(studies.items()):
        geometry, style = study.geometry, series_style(index)
        edges, colour = geometry.alpha_histogram.edges, style["color"]
        density = np.divide(geometry.alpha_histogram.counts, geometry.contexts * np.diff(edges))
        axes.stairs(density, edges, fill=True, color=colour, alpha=0.18, linewidth=0)
        outline = axes.stairs(density, edges, color=colour, linestyle=style["linestyle"])
        axes.axvline(geometry.alpha_median, color=colour, linewidth=0.8)
        entries.append((outline, f"{name}: median {geometry.alpha_median:.2f}, K = {geometry.k:,}"))
    finish(axes, "alpha", "density")
    add_legend(axes, entries, **under(axes))
