"""The treemap of themes. Its cursor is on the theme of the topic that the list has selected."""

from collections.abc import Callable

from rich.style import Style

from lmhead_tui.features.topics.overview import Theme
from lmhead_tui.features.topics.themes import Group
from lmhead_tui.features.topics.treemap import Tile
from lmhead_tui.tui.screens.topics.listing import TopicsPane
from lmhead_tui.tui.screens.topics.table import SENSITIVE_MARK
from lmhead_tui.tui.text import (
    ACCENT,
    BOLD,
    CURSOR,
    DIM,
    GOOD,
    PLAIN,
    SECOND,
    WARNING,
    Line,
    fit,
    line,
    width_of,
    wrapped,
)
from lmhead_tui.tui.widgets.pane import Pane

_COLOURS: dict[Group, Style] = {
    "subjects": ACCENT,
    "names and places": GOOD,
    "languages": SECOND,
    "code": WARNING,
}
_SHAPE = 7  # Cells across for each line down. Labels need wide tiles.
_LEAST_CELLS = 16


class ThemesPane(Pane):
    HELP = (
        "The topics by theme. A tile's area is the theme's share of what the model writes or, "
        "until the mixture has been estimated, its number of topics. General vocabulary has its "
        "own scale, and the smallest tiles are enlarged. The list shows the selected theme's "
        "topics. ▲ marks a theme that holds a sensitive topic."
    )
    HINTS = ("open topics", "right next theme", "search", "run estimate shares", "zoom")

    def __init__(self, listing: TopicsPane, opened: Callable[[], None]) -> None:
        super().__init__(listing.host)
        self._listing, self._topics, self.do_open = listing, listing.table, opened
        self.do_left, self.do_right = listing.do_previous, listing.do_next
        self._cells: list[tuple[Theme, range, range]] = []
        """Each theme with the columns and the lines that it was last drawn on."""

    def heading(self) -> str:
        """Name the selected theme in full, since a small tile cannot."""
        theme = self._listing.theme
        return f"Themes: {theme.name}, {theme.amount(in_words=True)}" if theme else "Themes"

    def handlers(self) -> list[object]:
        """Pass on to the list the keys that the treemap has no use for, such as the filter."""
        return [self, self._listing]

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw each band under its title."""
        if not self._topics.topics:
            return wrapped(self._topics.empty, width, DIM)
        bands, rows = self._topics.catalogue.bands, list[Line]()
        self._cells, selected = [], self._listing.theme
        for band in bands:
            rows.append(line((band.title, DIM)))
            top, planned = len(rows), round(band.height * (height - len(bands)))
            lines = max(height - top if band is bands[-1] else planned, 1)
            rows += [[] for _ in range(lines)]
            whole = Tile(0, top, width, top + lines)
            for theme, tile in band.tiled(whole, _SHAPE, _LEAST_CELLS, least_height=1):
                left, upper, right, lower = (int(edge + 0.5) for edge in tile)
                self._cells.append((theme, range(left, right), range(upper, lower)))
                drawn = self._tile(theme, right - left, lower - upper, theme is selected)
                for y, text in zip(range(upper, lower), drawn, strict=False):
                    rows[y] += fit(text, right - left)
        return rows

    def _tile(self, theme: Theme, width: int, height: int, selected: bool) -> list[Line]:
        catalogue, colour = self._topics.catalogue, _COLOURS.get(theme.group, PLAIN)
        marks = [SENSITIVE_MARK] * any(index in catalogue.sensitive for index in theme.topics)
        room = max(width - 1 - len(marks), 0)
        cut = f"{theme.name[: room - 1]}…"[:room]
        label = next((one for one in theme.labels() if len(one) <= room), cut)
        top = line(("┌", colour), (label, BOLD + (CURSOR if selected else colour)), *marks)
        names = [catalogue.name(index) for index in catalogue.examples(theme)[: height - 1]]
        names += [""] * (height - 1 - len(names))
        rule = ("─" * (width - width_of(top)), colour + DIM)
        return [line(top, rule), *(line(("│", colour), name) for name in names)]

    def clicked(self, x: int, y: int) -> None:
        """Select the theme under the pointer."""
        for theme, columns, lines in self._cells:
            if x in columns and y in lines:
                self._listing.show_theme(theme)

    def _step(self, direction: int) -> None:
        """Select the nearest tile above or below the middle of the selected one."""
        for theme, columns, lines in self._cells:
            if theme is self._listing.theme:
                x, y = (columns.start + columns.stop) // 2, lines.start
                ahead = [
                    other
                    for other, across, down in self._cells[::direction]
                    if x in across and direction * (down.start - y) > 0
                ]
                self._listing.show_theme(ahead[0] if ahead else theme)
                return

    def do_search(self) -> None:
        """Search the topics, in the list where the matches are shown."""
        self.host.activate(self._listing)
        self._listing.do_search()

    def do_up(self) -> None:
        """Select the tile above."""
        self._step(-1)

    def do_down(self) -> None:
        """Select the tile below."""
        self._step(1)
