"""A's vectors, each with its match in B and how much of its clusters is kept."""

from collections.abc import Callable, Sequence

import numpy as np

from lmhead_tui.features.compare.paired_vectors import CHANGED_BELOW
from lmhead_tui.features.compare.result import VectorPair
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import CompareHost, ComparePane
from lmhead_tui.tui.text import ALERT, DIM, Line, line
from lmhead_tui.tui.widgets.searchable import Mask, SearchableTable
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.wording import figure


class _PairTable(SearchableTable):
    NUMBER = "vector"

    def __init__(self, host: CompareHost, compared: Compared) -> None:
        super().__init__(host, keys=range(compared.pair.n), moved=compared.select)
        self.session, self._compared = compared.a, compared

    def rows_holding(self, tokens: Mask) -> Mask:
        """Mark the rows that show any of these tokens."""
        vectors = self._compared.comparison.vectors
        return np.array([tokens[_ids_in_a(vectors[key])].any() for key in self.keys])


class PairedVectorsPane(ComparePane):
    """Each of A's vectors, with its match in B."""

    TITLE = "Vectors"
    HELP = (
        "Each of A's vectors, its match in B and the cosine of their left vectors. A percentage "
        "is the share of both poles' tokens that are kept: by B along A's vector (basis, or "
        "rebuilt if B has another basis), by the match, and by B's vector of the same index, as "
        f"in the paper. A ! marks a changed vector: the first is under {CHANGED_BELOW:.0%}. A ≈ "
        "marks a singular value too near a neighbour's to tell the vectors apart, which lowers "
        "the other two though nothing has changed. Search looks at A's clusters."
    )
    HINTS = ("open clusters", "view pairing", "sort", "search", "more k")

    def __init__(self, host: CompareHost, opened: Callable[[], None]) -> None:
        super().__init__(host)
        self.do_open = opened

    def start(self, compared: Compared) -> None:
        """Begin afresh for a new comparison."""
        self._table, self._by_change = _PairTable(self.host, compared), False

    def title(self, compared: Compared) -> str:
        """Give the pane's title, once there is a comparison."""
        order = "most changed first, " * self._by_change
        return f"Vectors ({order}k = {compared.pair.k}, ! changed, ≈ close)"

    def answering(self, compared: Compared) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, once there is a comparison."""
        if self._table.key != compared.index:
            self._table.move_to_key(compared.index)
        return [self, self._table, compared]

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        return self._table.position() if self.host.compared else ""

    def clicked(self, x: int, y: int) -> None:
        """Move the cursor to where the user clicked."""
        if self.host.compared:
            self._table.clicked(y)

    def body(self, compared: Compared, width: int, height: int) -> list[Line]:
        """Draw the pane, once there is a comparison."""
        vectors, table = compared.comparison.vectors, self._table
        self.answering(compared)

        def column(title: str, form: str, value: Callable[[VectorPair], float | None]) -> Column:
            widest = max(len(title), len(format(-1, form)))
            return Column(title, widest, lambda key: figure(value(vectors[key]), form))

        def marks(key: int) -> Line:
            one = vectors[key]
            return line(("!" if one.changed else " ", ALERT), ("≈" if one.close else " ", DIM))

        def preview(key: int) -> Line:
            ids = (token.id for token in vectors[key].positive.a.tokens)
            return compared.a.preview(ids, table.room)

        table.columns = [
            Column("A", len(str(len(vectors))), str),
            column("   B", "d", lambda one: one.match),
            Column("", 2, marks),
            column("cosine", ".3f", lambda one: one.cosine),
            column("basis" if compared.pair.same_basis else "rebuilt", ".0%", lambda v: v.carried),
            column("match", ".0%", lambda one: one.matched_overlap),
            column("index", ".0%", lambda one: one.index_overlap),
            column("ΔVCS+", "+z.2f", lambda one: one.positive.vcs_change),
            column("ΔVCS-", "+z.2f", lambda one: one.negative.vcs_change),
            Column("A's + pole", 0, preview, needs=64),
        ]
        return table.draw(width, height, self.active)

    def do_sort(self) -> None:
        """Sort in the next order."""
        if compared := self.host.compared:
            self._by_change = not self._by_change
            kept = [one.carried * self._by_change for one in compared.comparison.vectors]
            self._table.show(np.argsort(kept, kind="stable"))


def _ids_in_a(vector: VectorPair) -> list[int]:
    return [token.id for pole in (vector.positive, vector.negative) for token in pole.a.tokens]
