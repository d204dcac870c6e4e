"""What the model has learned: its themes, their topics, each topic's tokens, and its mixture."""

from collections.abc import Sequence
from functools import partial

from lmhead_tui.features.mixture.sampling import sample_of
from lmhead_tui.features.topics.result import Topics
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress
from lmhead_tui.tui.screens.topics.listing import TopicsPane
from lmhead_tui.tui.screens.topics.members import TopicMembersPane
from lmhead_tui.tui.screens.topics.mixture import MixturePane
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.screens.topics.themes import ThemesPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane


class TopicsScreen(ModelScreen):
    """The Topics tab."""

    TAB = "topics"
    DEFAULT_CSS = """
    TopicsScreen ThemesPane { height: 3fr; }
    TopicsScreen.-wide #panes {
        layout: grid; grid-size: 2 2; grid-rows: 3fr 2fr; grid-columns: 3fr 2fr;
    }
    TopicsScreen.-wide #panes Pane { height: 100%; }
    """

    def __init__(self, session: Session, index: int | None = None) -> None:
        """It opens on the topic `index`, if one is given."""
        super().__init__(session)
        self._first = index
        self.table = TopicTable(self)
        self.members = TopicMembersPane(self, self.table)
        self.listing = TopicsPane(self, self.table, lambda: self.activate(self.members))
        self.themes = ThemesPane(self.listing, self._open_theme)
        self.mixture = MixturePane(self.table)
        self.panes = [self.themes, self.listing, self.members, self.mixture]

    def layout_order(self) -> Sequence[Pane]:
        """Put the overviews above the details."""
        return [self.themes, self.mixture, self.listing, self.members]

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Show the active pane with the one that it opens into, or was opened from."""
        if self.mixture.active:
            return [self.mixture]
        return [self.listing, self.themes if self.themes.active else self.members]

    def on_mount(self) -> None:
        """Show the topics, after finding them if they are not cached."""
        explain = partial(setattr, self.table, "empty")
        self.attempt(lambda: self.with_topics(self._show, explain))

    def _show(self, topics: Topics) -> None:
        self.listing.load(topics)
        if self._first is not None:
            self.table.move_to_key(self._first)
            self.activate(self.listing)

    def _open_theme(self) -> None:
        if theme := self.listing.theme:
            self.listing.show_theme(theme)
        self.activate(self.listing)

    def do_run(self) -> None:
        """Estimate the mixture, which also gives the themes and the topics their shares."""

        def estimate(progress: Progress) -> Topics:
            sample_of(self.model, progress=progress)
            return find_topics(self.model, progress)

        def show(topics: Topics) -> None:
            self.listing.load(topics)
            self.activate(self.mixture)

        self.refuse_while_busy()
        self.run_job(estimate, show)
