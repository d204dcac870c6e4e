"""The two clusters of the selected vector."""

from collections.abc import Sequence

from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE, RESOLVED_CUT
from lmhead_tui.tui.screens.vector.selected import SelectedVector
from lmhead_tui.tui.text import (
    ACCENT,
    BOLD,
    DIM,
    SECOND,
    Line,
    bar,
    line,
    side_by_side,
    wrapped,
)
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS, TokenTable, id_column, token_column
from lmhead_tui.wording import figure

_GAP = "│"


class ClusterPane(Pane):
    """The two clusters of the selected vector, side by side."""

    HELP = (
        "The tokens at the two poles of this vector: the k with the highest entries (+), and the k "
        "with the lowest (-). A bar compares a token's entry with the pole's strongest. All rows "
        "share a large mean, so the centred VCS is the better guide to a real theme."
    )
    HINTS = (*TOKEN_HINTS[:2], "right other pole", *TOKEN_HINTS[2:], "more more tokens")
    host: ModelScreen

    def __init__(self, host: ModelScreen, selected: SelectedVector, side: int = POSITIVE) -> None:
        super().__init__(host)
        self._selected, self._side = selected, side
        self._tables = [TokenTable(host), TokenTable(host)]
        self._shown: tuple[int, int] | None = None
        self._half = self._above = 0

    def heading(self) -> str:
        """Give the pane's title."""
        return f"Vector {self._selected.index}"

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self, self._current()[self._side], self._selected]

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        return self._current()[self._side].position()

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        model, index = self.host.model, self._selected.index
        if index >= model.spectrum.resolved:
            words = f"Its singular value is under {RESOLVED_CUT:g} of the largest, so its "
            return [[], *wrapped(words + "clusters would be rounding noise.", width, DIM)]
        note = model.review.vector_notes.get(index)
        lines = [line((" ✎ ", ACCENT), self.host.session.prose(note.note))] if note else []
        self._half, self._above = (width - len(_GAP)) // 2, len(lines)
        poles = [self._pole(side, height - len(lines)) for side in (POSITIVE, NEGATIVE)]
        return lines + side_by_side(poles, self._half, _GAP)

    def clicked(self, x: int, y: int) -> None:
        """Move the cursor to where the user clicked."""
        self._side = NEGATIVE if x > self._half else POSITIVE
        self._current()[self._side].clicked(y - self._above)

    def _current(self) -> list[TokenTable]:
        index, clusters = self._selected.index, self._selected.clusters
        if self._shown != (index, clusters.k):
            same = self._shown is not None and self._shown[0] == index
            self._shown = index, clusters.k
            resolved = index < self.host.model.spectrum.resolved
            for side, table in enumerate(self._tables):
                table.show(clusters.ids[index, side] if resolved else [], keep=same)
        return self._tables

    def _pole(self, side: int, height: int) -> list[Line]:
        session, clusters, index = self.host.session, self._selected.clusters, self._selected.index
        table = self._current()[side]
        ids, scores = table.keys.tolist(), clusters.poles.scores[index, side].tolist()
        place = {token_id: row for row, token_id in enumerate(ids)}
        shares, style = clusters.shares(index, side).tolist(), (ACCENT, SECOND)[side]
        cells = 12 if self._half > 60 else 6
        table.columns = [
            id_column(session, needs=44),
            Column("", 7, lambda key: f"{scores[place[key]]:+.4f}", needs=36),
            Column("", cells, lambda key: bar(shares[place[key]], cells, style)),
            token_column(session, gloss=self._half > 60),
        ]
        form = str(clusters.forms[index, side])
        title = line(
            (f" {'+-'[side]} VCS {figure(clusters.vcs[index, side])}", BOLD),
            (f" centred {figure(clusters.centred_vcs[index, side])}", DIM),
            (f" {form}", style),
        )
        return [title, *table.draw(self._half, height, self.active and side == self._side)[1:]]

    def do_left(self) -> None:
        """Move the cursor to the positive pole."""
        self._cross_to(POSITIVE)

    def do_right(self) -> None:
        """Move the cursor to the negative pole."""
        self._cross_to(NEGATIVE)

    def _cross_to(self, side: int) -> None:
        leaving = self._current()[self._side]
        leaving.anchor, self._side = None, side
        self._tables[side].move(leaving.cursor)
