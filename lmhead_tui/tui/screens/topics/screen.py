"""What the model has learned: its topics, the tokens of each, and their map."""

from collections.abc import Sequence
from functools import partial

from lmhead_tui.features.topics.result import Topics
from lmhead_tui.tui.screens.topics.listing import TopicsPane
from lmhead_tui.tui.screens.topics.map import MapPane
from lmhead_tui.tui.screens.topics.members import TopicMembersPane
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane


class TopicsScreen(ModelScreen):
    TAB = "topics"
    DEFAULT_CSS = """
    TopicsScreen TopicsPane { height: 2fr; }
    TopicsScreen TopicMembersPane { height: 2fr; }
    TopicsScreen TopicsPane.-active, TopicsScreen TopicMembersPane.-active { height: 3fr; }
    TopicsScreen MapPane { height: 6fr; }
    TopicsScreen.-wide #panes { layout: grid; grid-size: 2 2; grid-rows: 2fr 3fr; }
    TopicsScreen.-wide #panes Pane { height: 100%; }
    TopicsScreen.-wide TopicsPane { row-span: 2; }
    """

    def __init__(self, session: Session, index: int | None = None) -> None:
        """It opens on the topic `index`, if one is given."""
        super().__init__(session)
        self._first = index
        self.table = TopicTable(self)
        self.members = TopicMembersPane(self, self.table)
        self.listing = TopicsPane(self, self.table, lambda: self.activate(self.members))
        self.map = MapPane(self, self.table, self.listing)
        self.panes = [self.listing, self.members, self.map]

    def shown_when_narrow(self) -> Sequence[Pane]:
        return [self.listing, self.map if self.map.active else self.members]

    def on_mount(self) -> None:
        explain = partial(setattr, self.table, "empty")
        self.attempt(lambda: self.with_topics(self._show, explain))

    def _show(self, topics: Topics) -> None:
        self.listing.load(topics)
        if self._first is not None:
            self.table.move_to_key(self._first)
