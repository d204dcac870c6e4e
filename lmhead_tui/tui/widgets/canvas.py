"""The one Textual widget that everything is drawn on."""

from itertools import zip_longest

from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from lmhead_tui.tui.text import PLAIN, Line, fit


class Canvas(Widget):
    """A widget that is drawn afresh after every key. Only the lines that changed are sent."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[Line] = []
        self._drawn_size: Size | None = None
        self._base = PLAIN

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        raise NotImplementedError

    @property
    def drawn_text(self) -> str:
        """The text that was last drawn, without its styles."""
        return "\n".join("".join(part.text for part in row) for row in self._drawn)

    def redraw(self) -> None:
        """Draw again, and have Textual send only the lines that changed."""
        size, before = self.size, self._drawn
        if not (self.display and size):
            self._drawn_size = None
            return
        self._drawn, self._drawn_size = self.draw(*size)[: size.height], size
        pairs = enumerate(zip_longest(before, self._drawn))
        if changed := [Region(0, y, size.width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Give Textual the lines, drawn again if the size has changed."""
        if (size := self.size) != self._drawn_size:
            self._drawn, self._drawn_size = self.draw(*size) if size else [], size
            self._styles_cache.clear()
        self._base = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """Give Textual one line, padded to the full width."""
        width = self._drawn_size.width if self._drawn_size else 0
        text = fit(self._drawn[y] if y < len(self._drawn) else [], width)
        return Strip(Segment.apply_style(Segment.simplify(text), self._base), width)
