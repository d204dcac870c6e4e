"""What the compare screen's panes share: the wait for a comparison, and lists of tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike
from rich.style import Style

from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import DIM, Line, line, side_by_side, wrapped
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import TokenTable, id_column

_GAP = "│"
_ROOMY = 60


class CompareHost(ModelScreen):
    """What the panes read of the compare screen."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.compared: Compared | None = None
        self.waiting: list[tuple[str, Style]] = []
        """Paragraphs that stand in for a comparison."""


class ComparePane(Pane):
    """Until there is a comparison, it says why not and answers no key."""

    host: CompareHost
    TITLE = ""

    def title(self, compared: Compared) -> str:
        """Give the pane's title, once there is a comparison."""
        return self.TITLE

    def body(self, compared: Compared, width: int, height: int) -> list[Line]:
        """Draw the pane, once there is a comparison."""
        raise NotImplementedError

    def answering(self, compared: Compared) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, once there is a comparison."""
        raise NotImplementedError

    def heading(self) -> str:
        """Give the pane's title."""
        return self.title(self.host.compared) if self.host.compared else self.TITLE

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return self.answering(self.host.compared) if self.host.compared else []

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        if self.host.compared:
            return self.body(self.host.compared, width, height)
        paragraphs = self.host.waiting if self.active else []
        return [
            line(" ", row)
            for words, style in paragraphs
            for row in [[], *wrapped(words, width - 1, style)]
        ]


@dataclass(frozen=True, eq=False)
class TokenList:
    """Tokens of one of the two models."""

    title: Line
    session: Session
    ids: ArrayLike
    remark: Callable[[int], str | Line] | None = None
    """Stands before each token."""
    remark_width: int = 0


class _SideTable(TokenTable):
    def decided(self) -> None:
        """Say which model's review took the decision."""
        if self.host.message:
            said, model = self.host.message[0], self.session.model
            self.host.say(f"{said} It is in the review of {model.label}.")


class TokenListsPane(ComparePane):
    """Lists side by side, as many as fit, under some lines of caption."""

    NARROWEST = 18

    def __init__(self, host: CompareHost) -> None:
        super().__init__(host)
        self._shown: tuple[object, object] = (None, None)
        self._lists: list[TokenList] = []
        self._tables: list[TokenTable] = []
        self._place = self._first = self._above = 0
        self._width = self.NARROWEST

    def subject(self, compared: Compared) -> object:
        """What is listed. The cursors start afresh when it changes."""
        raise NotImplementedError

    def lists(self, compared: Compared) -> list[TokenList]:
        """Make the lists of tokens that stand side by side."""
        raise NotImplementedError

    def caption(self, compared: Compared, width: int) -> list[Line]:
        """Draw the lines above the table."""
        raise NotImplementedError

    def first_place(self) -> int:
        """The list that the cursor takes in a new subject."""
        return self._place

    def answering(self, compared: Compared) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, once there is a comparison."""
        return [self, *self._current(compared)[self._place :][:1], compared]

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        if not (self.host.compared and self._tables):
            return ""
        where = f"list {self._place + 1}/{len(self._tables)}  " * (len(self._tables) > 4)
        return where + self._tables[self._place].position()

    def body(self, compared: Compared, width: int, height: int) -> list[Line]:
        """Draw the pane, once there is a comparison."""
        caption, count = self.caption(compared, width), len(self._current(compared))
        fitting = max(min((width + 1) // (self.NARROWEST + 1), count), 1)
        if fitting < count:
            fitting -= fitting % 2 * (fitting > 1)  # So that a vector's two poles stay together.
        self._first = self._place // fitting * fitting
        self._width, self._above = (width + 1) // fitting - 1, len(caption)
        places = range(self._first, min(self._first + fitting, count))
        blocks = [self._block(place, height - len(caption)) for place in places]
        return caption + side_by_side(blocks, self._width, _GAP)

    def clicked(self, x: int, y: int) -> None:
        """Move the cursor to where the user clicked."""
        place = self._first + x // (self._width + 1)
        if self.host.compared and place < len(self._tables):
            self._place = place
            self._tables[place].clicked(y - self._above)

    def _current(self, compared: Compared) -> list[TokenTable]:
        subject = compared, self.subject(compared)
        if self._shown[0] != subject or self._shown[1] is not compared.comparison:
            before = self._tables if self._shown[0] == subject else []
            self._shown, self._lists = (subject, compared.comparison), self.lists(compared)
            self._tables = [
                _SideTable(self.host, keys=one.ids, session=one.session) for one in self._lists
            ]
            for table, earlier in zip(self._tables, before, strict=False):
                if earlier.key is None or not table.move_to_key(earlier.key):
                    table.move(earlier.cursor)
            place = self._place if before else self.first_place()
            self._place = max(min(place, len(self._tables) - 1), 0)
        return self._tables

    def _block(self, place: int, height: int) -> list[Line]:
        listed, table = self._lists[place], self._tables[place]
        session, active = listed.session, self.active and place == self._place
        if not len(table.keys):
            return [line(" ", listed.title), line(("›" if active else " ", DIM), ("none", DIM))]

        def token(key: int) -> Line:
            return line(session.mark(key), session.token(key, gloss=self._width > _ROOMY))

        table.columns = [
            id_column(session, needs=30 + listed.remark_width),
            *([Column("", listed.remark_width, listed.remark)] if listed.remark else []),
            Column("", 0, token),
        ]
        return [line(" ", listed.title), *table.draw(self._width, height, active)[1:]]

    def do_left(self) -> None:
        """Move to the list on the left."""
        self._cross_to(self._place - 1)

    def do_right(self) -> None:
        """Move to the list on the right."""
        self._cross_to(self._place + 1)

    def _cross_to(self, place: int) -> None:
        if 0 <= place < len(self._tables):
            leaving = self._tables[self._place]
            leaving.anchor, self._place = None, place
            self._tables[place].move(leaving.cursor)
