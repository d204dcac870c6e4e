"""The whole vocabulary: search it, and see its make-up by script."""

from collections.abc import Callable

from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.selection import TOKEN_ORDERS, TokenOrder, ordered
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import Line, bar, line
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.searchable import SEARCH_HINT, Mask, ask_for_filter
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.tui.widgets.tokens import (
    TOKEN_HINTS,
    TokenTable,
    id_column,
    score_columns,
    token_column,
)
from lmhead_tui.vocabulary.search import search_typed

_ORDER_WORDS = {"id": "by id", "wps": "lowest WPS first", "glitch": "by glitch score"}
_ORDERS_WITHOUT_WEIGHTS: tuple[TokenOrder, ...] = ("id", "length")
_LONGEST = 12


class TokensPane(TablePane):
    """The whole vocabulary, narrowed by a search and a filter."""

    HELP = "Every token. Here a search narrows the list as you type, and a filter narrows it more."
    HINTS = ("search", "filter", "sort", *TOKEN_HINTS[:2], "pane_2 scripts", *TOKEN_HINTS[2:])
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        session = host.session
        columns = [id_column(session), *score_columns(session), token_column(session)]
        super().__init__(host, TokenTable(host, columns, empty="No token matches."))
        self._query = ""
        self._found: Mask | None = None
        self.narrow(Filter(), "id")

    def heading(self) -> str:
        """Give the pane's title."""
        order = _ORDER_WORDS.get(self._order, "longest first")
        query = [f'"{self.host.model.prose(self._query, self.host.session.all_revealed)}"']
        return f"Tokens ({', '.join([order, *self._filter.words, *query * bool(self._query)])})"

    def narrow(self, chosen: Filter, order: TokenOrder) -> None:
        """List the tokens that pass a filter, in this order."""
        self._filter, self._order = chosen, order
        ids = ordered(self.host.model, order)
        self._passing = ids[chosen.mask(self.host.model)[ids]]
        self._list()

    def search(self, query: str) -> None:
        """Keep only the tokens that match a query. An empty one keeps all."""
        self._found = search_typed(self.host.model.vocabulary, query) if query else None
        self._query = query
        self._list()

    def _list(self) -> None:
        ids = self._passing
        self.table.show(ids if self._found is None else ids[self._found[ids]])

    def do_search(self) -> None:
        """Ask for a query, and narrow the list as it is typed."""
        before = self._query
        self.search("")
        field = Field("Search", hint=SEARCH_HINT)
        self.host.ask([field], self.search, self.search, lambda: self.search(before))

    def do_next_match(self) -> None:
        """Go to the next match."""
        self.table.do_down()

    def do_previous_match(self) -> None:
        """Go to the previous match."""
        self.table.do_up()

    def do_filter(self) -> None:
        """Ask for a filter, and narrow the list by it."""
        ask_for_filter(self.host, self._filter, lambda chosen: self.narrow(chosen, self._order))

    def do_sort(self) -> None:
        """Sort in the next order."""
        orders = TOKEN_ORDERS if self.host.model.has_weights else _ORDERS_WITHOUT_WEIGHTS
        self.narrow(self._filter, orders[(orders.index(self._order) + 1) % len(orders)])


class ScriptsPane(TablePane):
    """The vocabulary's share of each script."""

    HELP = "The vocabulary by writing system, with the longest tokens, which are often web spam."
    HINTS = ("open its tokens, longest first",)
    host: ModelScreen

    def __init__(self, host: ModelScreen, opened: Callable[[str], None]) -> None:
        self._shares = shares = host.model.analysis.forms.make_up(_LONGEST)
        self._opened = opened
        total = sum(share.count for share in shares)
        columns = [
            Column("script", 10, lambda row: shares[row].script, right=False),
            Column("tokens", 8, lambda row: f"{shares[row].count:,}"),
            Column("share", 6, lambda row: f"{shares[row].count / total:.1%}"),
            Column("", 10, lambda row: bar(shares[row].count / shares[0].count, 10), needs=90),
            Column(" longest", 0, self._longest),
        ]
        super().__init__(host, Table(host, columns, range(len(shares))), "Scripts")

    def _longest(self, row: int) -> Line:
        return line(" ", self.host.session.preview(self._shares[row].longest, self.table.room - 1))

    def do_open(self) -> None:
        """List the tokens of the cursor's script."""
        if self.table.key is not None:
            self._opened(self._shares[self.table.key].script)


class TokensScreen(ModelScreen):
    """The Tokens tab."""

    TAB = "tokens"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tokens = TokensPane(self)
        self.panes = [self.tokens, ScriptsPane(self, self._show_script)]

    def _show_script(self, script: str) -> None:
        self.tokens.search("")
        self.tokens.narrow(Filter((script,)), "length")
        self.activate(self.tokens)
