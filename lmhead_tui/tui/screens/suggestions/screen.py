"""What geometry finds: tokens that the lexicon lacks, and vectors in which a category gathers."""

from functools import partial

from lmhead_tui.detect.concentration import SIDES
from lmhead_tui.features.suggestions.lead import Lead
from lmhead_tui.features.suggestions.run import find_leads, suggested_categories
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import DIM, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS, TokenTable, id_column, token_column
from lmhead_tui.vocabulary.literal import literal


class LeadsPane(TablePane):
    """The suggested tokens, each with the known token that led to it."""

    HELP = (
        "Tokens that are not on lmhead's word lists, but stand high in a sensitive topic or lie "
        "near one of your flags. Read them, since some are harmless. One from a sensitive topic "
        "is hidden, and its category ends in ?. None is exported unless you flag it."
    )
    HINTS = (*TOKEN_HINTS[:2], "reveal", "pane_2 sensitive vectors", "annotate note", "open detail")
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        session = host.session
        self._leads: dict[int, Lead] = {}
        columns = [
            id_column(session),
            Column("cosine", 6, lambda key: f"{self._leads[key].cosine:.2f}"),
            Column("near id", 7, lambda key: str(self._leads[key].led_by)),
            Column("which is", 26, self._leader, right=False),
            token_column(session),
        ]
        table = TokenTable(host, columns, empty="Looking in sensitive topics and near your flags…")
        super().__init__(host, table, "Suggestions")

    def show(self, leads: list[Lead]) -> None:
        """List these suggestions, and hide those that come from a sensitive topic."""
        self._leads = {lead.token_id: lead for lead in leads}
        self.host.session.suggested |= suggested_categories(self.host.model, leads)
        self.table.empty = "There is nothing to suggest. Flag some tokens, and come back."
        self.table.show(list(self._leads))

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the lines above the table."""
        if self.table.key is None:
            return []
        return [line((f" Why: {self.host.session.prose(self._leads[self.table.key].reason)}", DIM))]

    def _leader(self, key: int) -> Line:
        session, leader = self.host.session, self._leads[key].led_by
        if session.is_hidden(leader):
            return line((session.meanings([leader]), SENSITIVE))
        return session.token(leader)


class ConcentrationsPane(TablePane):
    """The poles that hold many sensitive tokens of one category."""

    HELP = (
        "Poles that hold more tokens of one sensitive category than chance would put there. "
        "p is the chance that any pole would hold as many of any category by luck."
    )
    HINTS = ("open clusters",)
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        self._found = found = host.model.concentrations()
        columns = [
            Column("vector", 6, lambda row: str(found[row].vector)),
            Column("pole", 8, lambda row: found[row].pole, right=False),
            Column("tokens", 8, lambda row: f"{found[row].count} of {found[row].depth}"),
            Column("p", 7, lambda row: f"{found[row].p_value:.0e}"),
            Column(
                " category", 0, lambda row: line(" ", (literal(found[row].category), SENSITIVE))
            ),
        ]
        empty = "No pole holds more of a sensitive category than chance would put there."
        super().__init__(
            host,
            Table(host, columns, range(len(found)), empty),
            "Vectors in which sensitive tokens gather",
        )

    def do_open(self) -> None:
        """Open the clusters of the cursor's vector."""
        if self.table.key is not None:
            found = self._found[self.table.key]
            self.host.explorer.show_vector(self.host.session, found.vector, SIDES.index(found.pole))


class SuggestionsScreen(ModelScreen):
    """The tokens and vectors that are worth reading, beyond the findings."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.leads = LeadsPane(self)
        self.panes = [self.leads, ConcentrationsPane(self)]

    def on_mount(self) -> None:
        """Look for suggestions, once the topics that they come from have been found."""
        explain = partial(setattr, self.leads.table, "empty")

        def look(_: object) -> None:
            self.run_job(partial(find_leads, self.model), self.leads.show, explain, background=True)

        self.attempt(lambda: self.with_topics(look, explain))
