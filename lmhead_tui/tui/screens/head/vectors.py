"""The list of all vectors."""

from collections.abc import Callable, Sequence

import numpy as np

from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.vectors import VECTOR_ORDERS, VectorOrder, vector_order
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE
from lmhead_tui.tui.screens.vector.selected import SelectedVector
from lmhead_tui.tui.text import ACCENT, DIM, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.searchable import Mask, SearchableTable, ask_for_filter
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.vocabulary.words import split_words
from lmhead_tui.wording import figure

_ORDER_WORDS = {"vcs": "VCS", "centred": "centred VCS", "sensitive": "sensitive tokens"}


class _VectorTable(SearchableTable):
    NUMBER = "vector"

    def __init__(self, host: ModelScreen, selected: SelectedVector) -> None:
        super().__init__(host, empty="No vector's clusters hold such a token.")
        self._selected = selected
        self.keys, self.moved = np.arange(len(selected.clusters.ids)), selected.select

    def matching(self, query: str) -> Mask:
        """Mark the tokens that match any of the words, as in "Monday Tuesday"."""
        each = super().matching
        return np.any([each(word) for word in split_words(query) or [query]], axis=0)

    def rows_holding(self, tokens: Mask) -> Mask:
        """Mark the rows that show any of these tokens."""
        return self.vectors_holding(tokens)[self.keys]

    def vectors_holding(self, tokens: Mask) -> Mask:
        """Mark the vectors whose clusters hold any of these tokens."""
        holding: Mask = np.any(tokens[self._selected.clusters.ids], axis=(1, 2))
        holding[self.session.model.spectrum.resolved :] = False
        return holding


class VectorsPane(TablePane):
    """The list of vectors, whose cursor chooses the vector that the other panes show."""

    HELP = (
        "Every singular vector of the head, with its value S, how alike the tokens at each of its "
        "two poles are (VCS+ and VCS-), and the first of those tokens. ▒ counts the sensitive "
        "ones. A search or a filter finds the vectors whose clusters hold a token."
    )
    HINTS = ("open clusters", "search", "sort", "more more tokens", "annotate note")
    host: ModelScreen
    table: _VectorTable

    def __init__(
        self, host: ModelScreen, selected: SelectedVector, opened: Callable[[], None]
    ) -> None:
        super().__init__(host, _VectorTable(host, selected))
        self._selected, self.do_open = selected, opened
        self.do_annotate = selected.annotate
        self._order: VectorOrder = "index"
        self._filter = Filter()
        self._listed_k = selected.clusters.k

    def heading(self) -> str:
        """Give the pane's title."""
        order = _ORDER_WORDS.get(self._order, self._order)
        chance = f"chance VCS {self.host.model.spectrum.chance_vcs:.2f}"
        parts = [
            *([f"by {order}"] if self._order != "index" else []),
            *self._filter.words,
            f"k = {self._selected.clusters.k}",
            "centred rows" if self._selected.centred else chance,
        ]
        return f"Vectors ({', '.join(parts)})"

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self, self.table, self._selected]

    def redraw(self) -> None:
        """Follow the selected vector and k, which other panes can change, and draw."""
        if self._listed_k != self._selected.clusters.k:
            self._list(keep=True)
        if self.table.key != self._selected.index:
            self.table.move_to_key(self._selected.index)
        super().redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        model = self.host.model
        values = model.spectrum.singular_values
        vcs = "cVCS" if self._selected.centred else "VCS"
        usage = model.usage
        self.table.columns = [
            Column("#", len(str(len(values))), str),
            Column("S", 8, lambda index: f"{values[index]:#.5g}"),
            Column(f"{vcs}+", 5, lambda index: self._vcs(index, POSITIVE)),
            Column(f"{vcs}-", 5, lambda index: self._vcs(index, NEGATIVE)),
            *([Column("use", 6, lambda i: f"{usage.variance_shares[i]:.2%}")] if usage else []),
            Column("▒", 2, self._sensitive),
            Column(" + and - poles", 0, self._preview),
        ]
        return super().draw(width, height)

    def _vcs(self, index: int, side: int) -> str:
        clusters = self._selected.clusters
        figures = clusters.centred_vcs if self._selected.centred else clusters.vcs
        return figure(figures[index, side]) if index < self.host.model.spectrum.resolved else "-"

    def _sensitive(self, index: int) -> Line:
        model = self.host.model
        count = model.sensitivity.mask[self._selected.clusters.ids[index]].sum()
        return line((str(count) if count and index < model.spectrum.resolved else "", SENSITIVE))

    def _preview(self, index: int) -> Line:
        session = self.host.session
        if index >= session.model.spectrum.resolved:
            return line((" too small to tell from rounding noise", DIM))
        noted = line(("✎" if index in session.model.review.vector_notes else " ", ACCENT))
        room = (self.table.room - 4) // 2
        halves = [session.preview(ids, room) for ids in self._selected.clusters.ids[index].tolist()]
        return line(noted, halves[POSITIVE], (" │ ", DIM), halves[NEGATIVE])

    def _list(self, keep: bool) -> None:
        clusters = self._selected.clusters
        indices = vector_order(clusters, self._order)
        if self._filter.words:
            tokens = self._filter.mask(self.host.model)
            indices = indices[self.table.vectors_holding(tokens)[indices]]
        self._listed_k = clusters.k
        self.table.show(indices, keep)

    def do_sort(self) -> None:
        """Sort in the next order."""
        orders = [order for order in VECTOR_ORDERS if order != "usage" or self.host.model.usage]
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._selected.centred = self._order == "centred"
        self._list(keep=False)

    def do_filter(self) -> None:
        """Ask for a filter, and narrow the list by it."""

        def apply(chosen: Filter) -> None:
            self._filter = chosen
            self._list(keep=True)

        ask_for_filter(self.host, self._filter, apply)
