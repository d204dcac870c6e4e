"""A table of topics, which the topics screen and a token's detail both show."""

from collections.abc import Callable

from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import Topics
from lmhead_tui.tui.text import ALERT, BOLD, DIM, SENSITIVE, Line, fit, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.table import Column, Table

SENSITIVE_MARK, GLITCH_MARK = ("▲", SENSITIVE), ("×", ALERT)
WAITING = "Finding the topics. This is done once for a model, and the other screens work meanwhile."
_NAME_WIDTH, _PREVIEWED = 36, 40


class TopicTable(Table):
    """Its keys are topics' indices. It is empty until `load` is called."""

    NUMBER = "topic"
    host: ModelScreen

    def __init__(self, host: ModelScreen, moved: Callable[[int], None] | None = None) -> None:
        super().__init__(host, empty=WAITING, moved=moved)
        self.topics: Topics | None = None
        self._catalogue: Catalogue | None = None
        self._made_from: tuple[object, ...] = ()

    def load(self, topics: Topics) -> None:
        """Take the topics that the keys refer to."""
        self.topics, self._catalogue = topics, None

    @property
    def catalogue(self) -> Catalogue:
        """The topics as they stand, after any blur, reveal or verification."""
        assert self.topics is not None
        session, model = self.host.session, self.host.model
        sources = model.sensitivity, model.repeats, session.all_revealed
        changed = any(now is not then for now, then in zip(sources, self._made_from, strict=False))
        if self._catalogue is None or changed:
            self._catalogue = Catalogue(model, self.topics, session.all_revealed, session.is_hidden)
            self._made_from = sources
        return self._catalogue

    def mark(self, index: int) -> Line:
        """Give the sign of a sensitive or a glitch-heavy topic, or a space."""
        if index in self.catalogue.sensitive:
            return line(SENSITIVE_MARK)
        return line(GLITCH_MARK if self.catalogue.glitch_heavy[index] else " ")

    def name_column(self) -> Column:
        """Make the column of the mark, the name and as many members as there is room for."""

        def cell(index: int) -> Line:
            name = line(self.mark(index), " ", (self.catalogue.name(index), BOLD))
            room = self.room - _NAME_WIDTH - 1
            if room < 10:
                return name
            ids = self.catalogue.topics.members.ids_of(index, _PREVIEWED).tolist()
            return line(fit(name, _NAME_WIDTH), (" ", DIM), self.host.session.preview(ids, room))

        return Column("  topic", 0, cell)
