"""A comparison's headline, over both singular value curves."""

from collections.abc import Sequence

import numpy as np

from lmhead_tui.features.compare.headline import headline
from lmhead_tui.spectrum.curve import TOP
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import ComparePane
from lmhead_tui.tui.text import ACCENT, BOLD, DIM, SECOND, Line, facts, line, spread
from lmhead_tui.tui.widgets.plot import Plot, Series
from lmhead_tui.vocabulary.literal import literal

_LOWEST_PLOT = 5


class SummaryPane(ComparePane):
    """The comparison's figures, over both curves of singular values."""

    TITLE = "Summary"
    HELP = (
        "What changed from A to B, and both heads' singular values. The change is ‖B - A‖ / ‖A‖ "
        "over the shared tokens. A topic's figure is how far its tokens moved as one, against "
        "their length. Overlap is the mean share of a vector's cluster tokens that B "
        "keeps. Trust the first figure on A's basis, or the rebuilt one if B has another basis: "
        "vectors with near-equal values swap and mix, which lowers the others."
    )
    HINTS = (
        "tables answer",
        "pane_2 vectors",
        "pane_4 changes",
        "scale log/linear",
        "span top 20/all",
    )
    _log, _top_only = True, False

    def start(self, compared: Compared) -> None:
        """Begin afresh for a new comparison."""
        curves = []
        for name, model, style in (("A", compared.pair.a, ACCENT), ("B", compared.pair.b, SECOND)):
            values = model.spectrum.singular_values[: model.spectrum.resolved]
            values = values[:TOP] if self._top_only else values
            curves.append(Series(np.arange(len(values)), values, style, name, dotted=name == "B"))
        self._plot = Plot(curves, log_y=self._log)

    def title(self, compared: Compared) -> str:
        """Give the pane's title, once there is a comparison."""
        scale, span = "log" if self._log else "linear", f"top {TOP}" if self._top_only else "all"
        return f"Summary and spectra ({scale}, {span})"

    def answering(self, compared: Compared) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, once there is a comparison."""
        return [self, compared]

    def body(self, compared: Compared, width: int, height: int) -> list[Line]:
        """Draw the pane, once there is a comparison."""
        pairs = [(name, literal(words)) for name, words in headline(compared.comparison)]
        lines = [line(" ", row) for row in facts(pairs, width - 1)]
        if len(lines) + _LOWEST_PLOT > height:
            zoom = line((f" {self.host.keymap.label('zoom')} zooms this pane for the rest.", DIM))
            return [*lines[: height - 1], zoom]
        vector = compared.vector
        values = f"S{vector.index} = {vector.singular_value:.5g} in A"
        if vector.match is not None:
            values += f", S{vector.match} = {vector.match_singular_value:.5g} in B"
        lines.append(spread(line(" ", self._plot.legend()), line((values, BOLD)), width))
        in_view = vector.index < TOP or not self._top_only
        cursor = (vector.index, vector.singular_value) if in_view else None
        return lines + self._plot.draw(width, height - len(lines), cursor)

    def do_scale(self) -> None:
        """Switch between a log and a linear axis."""
        self._log = not self._log
        self._replot()

    def do_span(self) -> None:
        """Switch between the top values and all of them."""
        self._top_only = not self._top_only
        self._replot()

    def do_right(self) -> None:
        """Select the next vector."""
        if self.host.compared:
            self.host.compared.do_next()

    def do_left(self) -> None:
        """Select the previous vector."""
        if self.host.compared:
            self.host.compared.do_previous()

    do_down, do_up = do_right, do_left

    def _replot(self) -> None:
        if self.host.compared:
            self.start(self.host.compared)
