"""The singular value curve."""

from collections.abc import Sequence

import numpy as np

from lmhead_tui.spectrum.curve import TOP
from lmhead_tui.tui.screens.vector.selected import SelectedVector
from lmhead_tui.tui.text import BOLD, DIM, Line, line, spread
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.tui.widgets.plot import Plot, Series


class SpectrumPane(Pane):
    """The curve of singular values, with a cursor on the selected vector."""

    HELP = (
        "The head's singular values, largest first. S0/S1 says how far the first stands above "
        "the rest, and the effective rank how many directions the head really uses."
    )
    HINTS = ("right move", "scale log/linear", "span top 20/all")

    def __init__(self, host: ModelScreen, selected: SelectedVector) -> None:
        super().__init__(host)
        self._model, self._selected = host.model, selected
        self._values = host.model.spectrum.singular_values
        self._log, self._top_only = True, False
        self._plot = self._plotted()

    def heading(self) -> str:
        """Give the pane's title."""
        scale, span = "log" if self._log else "linear", f"top {TOP}" if self._top_only else "all"
        return f"Spectrum ({scale}, {span})"

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self, self._selected]

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        curve, index = self._model.curve, self._selected.index
        value = float(self._values[index])
        figures = line(
            (" S0/S1 ", DIM),
            f"{curve.ratio:.2f}" if curve.ratio else "-",
            ("  effective rank ", DIM),
            f"{curve.effective_rank:,.0f}  {curve.shape}",
        )
        cursor = (index, value) if index < self._count() else None
        return [
            spread(figures, line((f"S{index} = {value:.5g}", BOLD)), width),
            *self._plot.draw(width, height - 1, cursor),
        ]

    def clicked(self, x: int, y: int) -> None:
        """Move the cursor to where the user clicked."""
        self._selected.select(round(self._plot.x_at(x)))

    def _count(self) -> int:
        # Unresolved values would stretch a log axis over their rounding noise.
        shown = self._model.spectrum.resolved if self._log else len(self._values)
        return min(shown, TOP) if self._top_only else shown

    def _plotted(self) -> Plot:
        count = self._count()
        return Plot([Series(np.arange(count), self._values[:count])], log_y=self._log)

    def do_scale(self) -> None:
        """Switch between a log and a linear axis."""
        self._log = not self._log
        self._plot = self._plotted()

    def do_span(self) -> None:
        """Switch between the top values and all of them."""
        self._top_only = not self._top_only
        self._plot = self._plotted()

    def do_right(self) -> None:
        """Select the next vector."""
        self._selected.do_next()

    def do_left(self) -> None:
        """Select the previous vector."""
        self._selected.do_previous()

    def do_page_down(self) -> None:
        """Jump forward along the curve."""
        self._selected.select(self._selected.index + TOP)

    def do_page_up(self) -> None:
        """Jump back along the curve."""
        self._selected.select(self._selected.index - TOP)

    def do_top(self) -> None:
        """Go to the start."""
        self._selected.select(0)

    def do_bottom(self) -> None:
        """Go to the end."""
        self._selected.select(self._count() - 1)

    do_down, do_up, do_half_down, do_half_up = do_right, do_left, do_page_down, do_page_up
