"""The list of all topics, with its search, filter and order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.topics.listing import TOPIC_ORDERS, TopicOrder, group_code
from lmhead_tui.features.topics.result import GROUPS, NO_TOPICS, Topics
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.text import DIM, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column

_ORDER_WORDS: dict[TopicOrder, str] = {
    "index": "",
    "vcs": "by VCS",
    "size": "by size",
    "sensitive": "by sensitive tokens",
}
_SEARCH_HINT = 'Words, as in "Monday Tuesday". Also #id or /regex/.'
_FILTER_HINT = f"sensitive, glitch, or a group: {', '.join(GROUPS)}."


class TopicsPane(TablePane):
    HELP = (
        "Sets of tokens that the model has learned to treat alike, in groups, with related topics "
        "side by side. Size counts the members, VCS is the mean cosine between the centred rows "
        "of the first 20, and ▒ counts the sensitive ones. ▲ marks a topic in which a sensitive "
        "category gathers, and × one that is full of glitch tokens."
    )
    HINTS = ("open members", "search", "next next group", "pane_3 map", "sort", "filter")
    host: ModelScreen
    table: TopicTable

    def __init__(self, host: ModelScreen, table: TopicTable, opened: Callable[[], None]) -> None:
        super().__init__(host, table)
        self.do_open = opened
        self.do_next_match, self.do_previous_match = table.do_down, table.do_up
        self._order: TopicOrder = "index"
        self._query = self._filter = ""

    def load(self, topics: Topics) -> None:
        table, sizes, vcs = self.table, topics.members.sizes, topics.centred_vcs

        def sensitive(index: int) -> Line:
            return line((str(table.catalogue.sensitive_counts[index] or ""), SENSITIVE))

        table.load(topics)
        table.columns = [
            Column("#", len(str(len(topics))), str),
            Column("group", 10, lambda i: line((topics.group_of(i).split(" and")[0], DIM)), False),
            Column("size", 4, lambda index: str(sizes[index])),
            Column("VCS", 4, lambda index: f"{vcs[index]:.2f}"),
            Column("▒", 3, sensitive),
            table.name_column(),
        ]
        table.empty = "No topic matches." if len(topics) else NO_TOPICS
        self._list()

    def heading(self) -> str:
        query = self._query and f"with {self.host.session.prose(self._query)}"
        parts = [part for part in (query, self._filter, _ORDER_WORDS[self._order]) if part]
        return f"Topics ({', '.join(parts)})" if parts else "Topics"

    def _list(self, keep: bool = False) -> None:
        if self.table.topics is not None:
            indices = self.table.catalogue.matching(self._query or None, self._order)
            self.table.show(indices[self._passing(self._filter)[indices]], keep)

    def _passing(self, word: str) -> NDArray[np.bool_]:
        catalogue = self.table.catalogue
        everything = np.arange(len(catalogue.topics))
        if word in ("", "sensitive"):
            return np.isin(everything, list(catalogue.sensitive) if word else everything)
        if word.startswith("glitch"):
            return catalogue.glitch_heavy
        return np.asarray(catalogue.topics.group_codes == group_code(word))

    def _refuse_while_waiting(self) -> None:
        if self.table.topics is None:
            raise LmheadError("The topics have not been found yet.")

    def do_search(self) -> None:
        self._refuse_while_waiting()
        before, start = self._query, self.table.key

        def seek(typed: str) -> None:
            query = typed.strip()
            if query:
                self.table.catalogue.with_words(query)  # A bad one is refused, and changes nothing.
            self._query = query
            self._list(keep=not query)

        def restore() -> None:
            seek(before)
            self.table.move_to_key(start or 0)

        self.host.ask([Field("Search", hint=_SEARCH_HINT)], seek, seek, restore)

    def do_filter(self) -> None:
        def apply(typed: str) -> None:
            self._passing(word := typed.strip().casefold())
            self._filter = word
            self._list(keep=True)

        self._refuse_while_waiting()
        self.host.ask([Field("Filter", self._filter, _FILTER_HINT)], apply)

    def do_sort(self) -> None:
        self._order = TOPIC_ORDERS[(TOPIC_ORDERS.index(self._order) + 1) % len(TOPIC_ORDERS)]
        self._list()

    def do_cancel(self) -> None:
        """Back to the whole list, on the same topic, so that its neighbours come into view."""
        if not (self._query or self._filter):
            self.host.do_cancel()
            return
        self._query = self._filter = ""
        self._list(keep=True)

    def do_next(self) -> None:
        starts = self._group_starts()
        self.table.move(next((at for at in starts if at > self.table.cursor), self.table.cursor))

    def do_previous(self) -> None:
        self.table.move(
            max((at for at in self._group_starts() if at < self.table.cursor), default=0)
        )

    def _group_starts(self) -> list[int]:
        if self.table.topics is None:
            return []
        codes = self.table.topics.group_codes[self.table.keys]
        return [int(row) + 1 for row in np.flatnonzero(codes[1:] != codes[:-1])]
