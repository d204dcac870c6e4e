"""The list of all topics, with its search, filter and order."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.topics.listing import TopicOrder, group_themes, named_themes
from lmhead_tui.features.topics.overview import Theme
from lmhead_tui.features.topics.result import NO_TOPICS, Topics
from lmhead_tui.features.topics.themes import THEME_NAMES
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.text import DIM, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column

_ORDER_WORDS: dict[TopicOrder, str] = {
    "theme": "",
    "share": "by share",
    "vcs": "by VCS",
    "size": "by size",
    "sensitive": "by sensitive tokens",
    "index": "related ones together",
}
_SEARCH_HINT = 'Words, as in "Monday Tuesday". Also #id or /regex/.'
_FILTER_HINT = "sensitive, glitch, or a word from the name of a theme, such as law."


class TopicsPane(TablePane):
    """The list of topics, which can be searched, filtered and sorted."""

    HELP = (
        "Sets of tokens that the model has learned to treat alike, by theme. Share is a topic's "
        "part of what the model writes. Size counts the members, VCS is the mean cosine between "
        "the centred rows of the first 20, and ▒ counts the sensitive ones. ▲ marks a topic in "
        "which a sensitive category gathers, and × one that is full of glitch tokens."
    )
    HINTS = ("open members", "search", "next next theme", "sort", "filter")
    host: ModelScreen
    table: TopicTable

    def __init__(self, host: ModelScreen, table: TopicTable, opened: Callable[[], None]) -> None:
        super().__init__(host, table)
        self.do_open = opened
        self.do_next_match, self.do_previous_match = table.do_down, table.do_up
        self._order: TopicOrder = "theme"
        self._query = self._filter = ""

    def load(self, topics: Topics) -> None:
        """List the topics, with their shares if those are known."""
        table, sizes, vcs = self.table, topics.members.sizes, topics.centred_vcs

        def sensitive(index: int) -> Line:
            return line((str(table.catalogue.sensitive_counts[index] or ""), SENSITIVE))

        def share(index: int) -> str:
            shares = table.catalogue.shares
            return "" if shares is None else f"{shares[index]:.2%}"

        table.load(topics)
        table.columns = [
            Column("#", len(str(len(topics))), str),
            Column("theme", 10, lambda index: line((topics.theme_of(index), DIM)), False),
            *[Column("share", 5, share)] * (self.host.model.stored.sample is not None),
            Column("size", 4, lambda index: str(sizes[index])),
            Column("VCS", 4, lambda index: f"{vcs[index]:.2f}"),
            Column("▒", 3, sensitive),
            table.name_column(),
        ]
        table.empty = "No topic matches." if len(topics) else NO_TOPICS
        self._list()

    @property
    def theme(self) -> Theme | None:
        """The theme of the selected topic."""
        if (index := self.table.key) is None:
            return None
        catalogue = self.table.catalogue
        return next(one for one in catalogue.themes if one.name == catalogue.topics.theme_of(index))

    def show_theme(self, theme: Theme) -> None:
        """List only the theme's topics."""
        self._query, self._filter = "", theme.name
        self._list()

    def heading(self) -> str:
        """Say which topics are listed, and in what order."""
        query = self._query and f"with {self.host.session.prose(self._query)}"
        parts = [part for part in (query, self._filter, _ORDER_WORDS[self._order]) if part]
        return f"Topics ({', '.join(parts)})" if parts else "Topics"

    def _list(self, keep: bool = False) -> None:
        if self.table.topics is not None:
            best_first = self._query and self._order == "theme"
            order: TopicOrder = "index" if best_first else self._order
            indices = self.table.catalogue.matching(self._query or None, order)
            self.table.show(indices[self._passing(self._filter)[indices]], keep)

    def _passing(self, word: str) -> NDArray[np.bool_]:
        catalogue = self.table.catalogue
        everything = np.arange(len(catalogue.topics))
        if word in ("", "sensitive"):
            return np.isin(everything, list(catalogue.sensitive) if word else everything)
        if word.startswith("glitch"):
            return catalogue.glitch_heavy
        with suppress(LmheadError):
            return np.isin(catalogue.topics.theme_codes, group_themes(word))
        return np.isin(catalogue.topics.theme_codes, named_themes(word))

    def _refuse_while_waiting(self) -> None:
        if self.table.topics is None:
            raise LmheadError("The topics have not been found yet.")

    def do_search(self) -> None:
        """Ask for words, and list the topics that hold them as they are typed."""
        self._refuse_while_waiting()
        before, start = (self._query, self._filter), self.table.key

        def seek(typed: str) -> None:
            query = typed.strip()
            if query:
                self.table.catalogue.with_words(query)  # A bad one is refused, and changes nothing.
            # A search looks beyond the theme that happens to be open.
            self._query, self._filter = query, "" if self._filter in THEME_NAMES else self._filter
            self._list(keep=not query)

        def restore() -> None:
            self._query, self._filter = before
            self._list()
            self.table.move_to_key(start or 0)

        self.host.ask([Field("Search", hint=_SEARCH_HINT)], seek, seek, restore)

    def do_filter(self) -> None:
        """Ask for a theme or a mark, and list only the topics that have it."""

        def apply(typed: str) -> None:
            self._passing(word := typed.strip().casefold())
            self._filter = word
            self._list(keep=True)

        self._refuse_while_waiting()
        self.host.ask([Field("Filter", self._filter, _FILTER_HINT)], apply)

    def do_sort(self) -> None:
        """Go on to the next order."""
        orders = [one for one in _ORDER_WORDS if one != "share" or self.host.model.stored.sample]
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._list()

    def do_cancel(self) -> None:
        """Go back to the whole list, on the same topic."""
        if not (self._query or self._filter):
            self.host.do_cancel()
            return
        self._query = self._filter = ""
        self._list(keep=True)

    def do_next(self) -> None:
        """Open the next theme."""
        self._step(1)

    def do_previous(self) -> None:
        """Open the previous theme."""
        self._step(-1)

    def _step(self, step: int) -> None:
        if self.theme:
            themes = [theme for band in self.table.catalogue.bands for theme in band.themes]
            self.show_theme(themes[min(max(themes.index(self.theme) + step, 0), len(themes) - 1)])
