"""How WPS and the glitch score are spread over the rows, each with its cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.figures.curves import add_legend, finish, model_names
from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.style import COLOURS, series_style

_BINS = 60
_LEGEND_LINE = 0.085  # A legend line's share of the axes' height.


@dataclass(frozen=True, eq=False)
class _Spread:
    values: NDArray[np.float32]
    cut: float
    label: str


def glitch_panels(models: Sequence[AuditState]) -> list[Panel]:
    wps, scores = [], []
    for model, name in zip(models, model_names(models), strict=True):
        glitches = model.analysis.glitches
        under = f"{name}: {model.wps.candidates:,} under {model.wps.threshold:.3g}"
        wps.append(_Spread(model.spectrum.wps, model.wps.threshold, under))
        likely = f"{name}: {model.likely.sum():,} likely"
        unsure = " (no unused rows found)" if glitches.caveat else ""
        scores.append(_Spread(glitches.scores, glitches.cut, likely + unsure))
    return [
        Panel("WPS and its threshold", partial(_draw, wps, "WPS")),
        Panel("Glitch score and its cut", partial(_draw, scores, "glitch score")),
    ]


def _draw(spreads: Sequence[_Spread], x_label: str, axes: Axes) -> None:
    entries, tallest = [], 1
    below_legend = max(1 - _LEGEND_LINE * (len(spreads) + 0.5), 0.4)
    for index, spread in enumerate(spreads):
        counts, edges = np.histogram(spread.values.astype(np.float64), _BINS)
        style = series_style(index)
        colour = style["color"]
        axes.stairs(counts, edges, fill=True, color=colour, alpha=0.18, linewidth=0)
        outline = axes.stairs(counts, edges, color=colour, linestyle=style["linestyle"])
        shared = all(other.cut == spread.cut for other in spreads)
        axes.axvline(
            spread.cut, ymax=below_legend, color=COLOURS["ink"] if shared else colour, linewidth=0.8
        )
        entries.append((outline, spread.label))
        tallest = max(tallest, counts.max())
    floor = 0.5  # So that a count of one has a bar.
    axes.set(yscale="log", ylim=(floor, floor * (tallest / floor) ** (1 / below_legend)))
    finish(axes, x_label, "rows (log axis)")
    add_legend(axes, entries, loc="upper right", borderaxespad=0)
