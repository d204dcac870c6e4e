"""A table whose rows can be found by the tokens that they show."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmhead_tui.audit.filters import Filter
from lmhead_tui.errors import LmheadError
from lmhead_tui.signoff.findings import typed_filter
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.vocabulary.search import search_typed

Mask = NDArray[np.bool_]
SEARCH_HINT = "Type text (case is ignored), #id or /regex/."
_FILTER_HINT = (
    "Type words such as likely, finding, gambling, advert, ordinary, flagged, undecided or han."
)


class SearchableTable(Table):
    """A table in which a search moves the cursor to the rows that match."""

    host: ModelScreen

    def __init__(
        self,
        host: ModelScreen,
        columns: Sequence[Column] = (),
        keys: ArrayLike = (),
        empty: str = "Nothing to show.",
        moved: Callable[[int], None] | None = None,
        session: Session | None = None,
    ) -> None:
        """Give `session` only if the table shows another model than its screen does."""
        super().__init__(host, columns, keys, empty, moved)
        self.session = session or host.session
        self._found: Mask | None = None

    def rows_holding(self, tokens: Mask) -> Mask:
        """Turn a mask over token ids into a mask over this table's rows."""
        raise NotImplementedError

    def matching(self, query: str) -> Mask:
        """Mark the tokens that a typed search finds."""
        return search_typed(self.session.model.vocabulary, query)

    def do_search(self) -> None:
        """Ask for a query, and move to the first match as it is typed."""
        start = self.cursor

        def seek(query: str) -> None:
            self.move(start)
            self._found = self.matching(query) if query else None
            if query:
                self._seek(start, 1)

        def submit(query: str) -> None:
            try:
                seek(query)
            except LmheadError as error:  # Nothing typed is worth keeping the form open for.
                self.host.say(str(error))

        self.host.ask([Field("Search", hint=SEARCH_HINT)], submit, seek, lambda: seek(""))

    def do_next_match(self) -> None:
        """Go to the next match."""
        self._seek(self.cursor + 1, 1)

    def do_previous_match(self) -> None:
        """Go to the previous match."""
        self._seek(self.cursor, -1)

    def _seek(self, start: int, direction: int) -> None:
        if self._found is None:
            raise LmheadError(f"Search first, with {self.host.keymap.label('search')}.")
        rows = np.flatnonzero(self.rows_holding(self._found))
        if not len(rows):
            raise LmheadError("Nothing in this list matches.")
        place = (int(np.searchsorted(rows, start)) - (direction < 0)) % len(rows)
        self.move(int(rows[place]))
        self.host.say(f"Match {place + 1:,} of {len(rows):,}.")


def ask_for_filter(host: ModelScreen, current: Filter, apply: Callable[[Filter], None]) -> None:
    """Ask for filter words, and call `apply` with the filter if they are all known."""

    def submit(typed: str) -> None:
        chosen = typed_filter(typed, base=host.session.base)
        chosen.mask(host.model)  # An unknown word is refused before anything changes.
        apply(chosen)

    host.ask([Field("Filter", " ".join(current.words), _FILTER_HINT)], submit)
