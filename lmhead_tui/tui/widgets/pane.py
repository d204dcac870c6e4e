"""A titled box on a screen."""

from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content

from lmhead_tui.tui.text import Line
from lmhead_tui.tui.widgets.canvas import Canvas
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.tui.widgets.table import Table
from lmhead_tui.vocabulary.literal import literal

_WHEEL_STEPS = 3


class Pane(Canvas):
    """A subclass has `heading`, `draw`, and a `do_` method for each of its actions."""

    DEFAULT_CSS = """
    Pane {
        height: 1fr;
        padding: 0 1 0 0;
        border: round ansi_bright_black;
        border-title-color: ansi_default;
    }
    Pane.-active {
        border: heavy ansi_cyan;
        border-title-style: bold;
    }
    """
    HELP = ""
    """A few sentences on what the pane shows, for the help screen."""
    HINTS: Sequence[str] = ()
    """The keys for the footer, most useful first: each an action, then optionally its label."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host = host
        self._heading = ""

    @property
    def active(self) -> bool:
        """Whether this pane takes the keys."""
        return self.host.has_cursor_in(self)

    def heading(self) -> str:
        """Give the pane's title."""
        raise NotImplementedError

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self]

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        return ""

    def clicked(self, x: int, y: int) -> None:
        """React to a click on a cell of the lines that `draw` gave."""

    def redraw(self) -> None:
        """Draw the title and the contents again."""
        number = f"{self.host.number_of(self) or ''} ".lstrip()
        if (heading := number + literal(self.heading())) != self._heading:
            self._heading, self.border_title = heading, Content(heading)
        super().redraw()

    def on_resize(self) -> None:
        """Draw the whole screen again."""
        self.host.redraw()  # Where the cursor is, which the footer says, can depend on the size.

    def on_click(self, event: events.Click) -> None:
        """Give the keys to this pane, and move its cursor to the click."""
        if self.host.form is None:
            self.host.activate(self)
            if offset := event.get_content_offset(self):
                self.host.attempt(lambda: self.clicked(*offset))

    def on_mouse_scroll_down(self) -> None:
        """Move down with the wheel."""
        self._wheel("down")

    def on_mouse_scroll_up(self) -> None:
        """Move up with the wheel."""
        self._wheel("up")

    def _wheel(self, action: str) -> None:
        if self.host.form is None:
            self.host.activate(self)
            for _ in range(_WHEEL_STEPS):
                self.host.perform(action)


class TablePane(Pane):
    """A table, under some lines of caption."""

    def __init__(self, host: Host, table: Table, heading: str = "") -> None:
        super().__init__(host)
        self.table = table
        self._fixed_heading = heading
        self._caption_height = 0

    def heading(self) -> str:
        """Give the pane's title."""
        return self._fixed_heading

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the lines above the table."""
        return []

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        caption = self.caption(width, height)
        self._caption_height = len(caption)
        return caption + self.table.draw(width, height - len(caption), self.active)

    def handlers(self) -> Sequence[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self, self.table]

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        return self.table.position()

    def clicked(self, x: int, y: int) -> None:
        """Move the cursor to where the user clicked."""
        self.table.clicked(y - self._caption_height)


class TextPane(Pane):
    """Lines that scroll, made for the width that there is."""

    DEFAULT_CSS = "TextPane { padding: 0 1; }"

    def __init__(self, host: Host, heading: str, text: Callable[[int], list[Line]]) -> None:
        super().__init__(host)
        self._fixed_heading, self._text = heading, text
        self._top = self._last_top = self._page = 0

    def heading(self) -> str:
        """Give the pane's title."""
        return self._fixed_heading

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        lines = self._text(width)
        self._page, self._last_top = height, max(len(lines) - height, 0)
        self._scroll(0)
        return lines[self._top :]

    def position(self) -> str:
        """Say whether more text lies below, for the footer."""
        return "more ↓" if self._top < self._last_top else ""

    def _scroll(self, lines: int) -> None:
        self._top = min(max(self._top + lines, 0), self._last_top)

    def do_down(self) -> None:
        """Move down."""
        self._scroll(_WHEEL_STEPS)

    def do_up(self) -> None:
        """Move up."""
        self._scroll(-_WHEEL_STEPS)

    def do_page_down(self) -> None:
        """Move a page down."""
        self._scroll(self._page)

    def do_page_up(self) -> None:
        """Move a page up."""
        self._scroll(-self._page)

    def do_half_down(self) -> None:
        """Move half a page down."""
        self._scroll(self._page // 2)

    def do_half_up(self) -> None:
        """Move half a page up."""
        self._scroll(-self._page // 2)

    def do_top(self) -> None:
        """Go to the start."""
        self._top = 0

    def do_bottom(self) -> None:
        """Go to the end."""
        self._top = self._last_top
