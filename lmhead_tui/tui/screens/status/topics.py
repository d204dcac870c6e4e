"""The topics in which a sensitive category gathers."""

from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import NO_TOPICS, Topics
from lmhead_tui.tui.text import SENSITIVE, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.vocabulary.literal import literal


class SensitiveTopicsPane(TablePane):
    """The topics that hold many sensitive tokens of one category."""

    HELP = (
        "Topics that hold more sensitive tokens of one category than chance would put there. They "
        "show that the model has learned the subject. They block nothing."
    )
    HINTS = ("open the topic",)
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        super().__init__(host, Table(host, empty="Finding the topics…"), "Sensitive topics")

    def load(self) -> None:
        """Fill the list, once the topics have been found."""
        self.host.with_topics(self._show, self._explain)

    def _show(self, topics: Topics) -> None:
        session = self.host.session
        catalogue = Catalogue(session.model, topics, is_hidden=session.is_hidden)
        found = catalogue.sensitive
        self.table.columns = [
            Column("topic", 5, str),
            Column(
                "category", 10, lambda at: line((literal(found[at].category), SENSITIVE)), False
            ),
            Column("tokens", 10, lambda at: f"{found[at].count} of {found[at].depth}"),
            Column(" name", 0, lambda at: f" {catalogue.name(at)}"),
        ]
        self._explain(
            "No topic holds more sensitive tokens than chance." if len(topics) else NO_TOPICS
        )
        self.table.show(list(found))

    def _explain(self, why_empty: str) -> None:
        self.table.empty = why_empty

    def do_open(self) -> None:
        """Open the cursor's topic."""
        if self.table.key is not None:
            self.host.explorer.show_topic(self.host.session, self.table.key)
