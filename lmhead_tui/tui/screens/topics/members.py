"""The tokens of the selected topic."""

from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.text import ALERT, DIM, SENSITIVE, Line, bar, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS, TokenTable, id_column, token_column
from lmhead_tui.wording import counted

_BAR_WIDTH = 8


class TopicMembersPane(TablePane):
    """The tokens of the selected topic."""

    HELP = (
        "The topic's tokens, strongest first. The score is how far a token lies along the "
        "topic's axis, in standard deviations, and the list ends at a score that chance would "
        "give about one token. The last members are only loosely related."
    )
    HINTS = (*TOKEN_HINTS[:2], "next next topic", *TOKEN_HINTS[2:])
    host: ModelScreen

    def __init__(self, host: ModelScreen, topics: TopicTable) -> None:
        self._topics, self._shown = topics, topics.key
        self._scores: dict[int, float] = {}
        columns = [
            id_column(host.session),
            Column("score", 5, lambda key: f"{self._scores[key]:.1f}"),
            Column("", _BAR_WIDTH, self._bar, needs=50),
            token_column(host.session),
        ]
        super().__init__(host, TokenTable(host, columns, empty=""))
        self.do_next, self.do_previous = topics.do_down, topics.do_up

    def handlers(self) -> list[object]:
        """Give whoever answers keys, once the list shows the selected topic's tokens."""
        self._follow()  # Keys come in bursts, and a flag must land in the topic just moved to.
        return [self, self.table]

    def heading(self) -> str:
        """Name the selected topic."""
        index = self._topics.key
        return (
            "Members" if index is None else f"Topic {index}: {self._topics.catalogue.name(index)}"
        )

    def redraw(self) -> None:
        """Draw the tokens of the topic that is now selected."""
        self._follow()
        super().redraw()

    def caption(self, width: int, height: int) -> list[Line]:
        """Give the topic's size and its marks."""
        if (index := self._topics.key) is None:
            return []
        catalogue, session = self._topics.catalogue, self.host.session
        size = f" {counted(len(self._scores), 'token')} in this topic"
        gathered = ""
        if one := catalogue.sensitive.get(index):
            gathered = f"  {session.prose(one.category)}: {one.count} of the first {one.depth}"
        glitchy = "  glitch-heavy" * bool(catalogue.glitch_heavy[index])
        return [line((size, DIM), (gathered, SENSITIVE), (glitchy, ALERT))]

    def _follow(self) -> None:
        if (index := self._topics.key) == self._shown:
            return
        self._shown, self._scores = index, {}
        if index is not None:
            members = self._topics.catalogue.topics.members
            ids, scores = members.ids_of(index).tolist(), members.scores_of(index).tolist()
            self._scores = dict(zip(ids, scores, strict=True))
        self.table.show(list(self._scores))

    def _bar(self, key: int) -> Line:
        return bar(self._scores[key] / next(iter(self._scores.values())), _BAR_WIDTH)
