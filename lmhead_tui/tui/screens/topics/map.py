"""The map of topics, one character each. Its cursor is the list's."""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from lmhead_tui.features.topics.landmarks import Box, place_labels
from lmhead_tui.features.topics.result import GROUPS
from lmhead_tui.tui.screens.topics.table import GLITCH_MARK, SENSITIVE_MARK, TopicTable
from lmhead_tui.tui.text import ACCENT, BOLD, CURSOR, DIM, GOOD, PLAIN, SECOND, Line, line, width_of
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane

_YELLOW = Style(color="yellow")
# In the order of `GROUPS`. Each has its own sign, so that none depends on colour.
_SIGNS = tuple(zip("•+~·{#*", (ACCENT, GOOD, SECOND, DIM, _YELLOW, _YELLOW, PLAIN), strict=True))
_BLANK = Segment(" ", PLAIN)
_CELLS_PER_LABEL = 110
_CELL_HEIGHT = 2  # In widths of a cell.


class MapPane(Pane):
    HELP = (
        "Every listed topic, with related ones near each other. Only nearness means anything: "
        "the axes do not. The arrows move to the nearest topic in that direction, a click picks "
        "one, and the list follows. After a search or a filter, only what matches is drawn."
    )
    HINTS = ("left left", "right right", "next next topic", "open members", "search", "zoom")

    def __init__(self, host: ModelScreen, topics: TopicTable, keys_of_list: object) -> None:
        """Keys that the map has no use for, such as the search, go to `keys_of_list`."""
        super().__init__(host)
        self._topics, self._keys_of_list = topics, keys_of_list
        self.do_next, self.do_previous = topics.do_down, topics.do_up
        self._extent = (78, 20)
        self._grid: list[Line] = []
        self._grid_for: tuple[int, int, int] | None = None

    def heading(self) -> str:
        index = self._topics.key
        return "Map" if index is None else f"Map: {self._topics.catalogue.name(index)}"

    def handlers(self) -> list[object]:
        return [self, self._keys_of_list, self._topics]

    def position(self) -> str:
        return self._topics.position()

    def draw(self, width: int, height: int) -> list[Line]:
        if self._topics.key is None:
            return []
        legend = self._legend(width)[: height // 4]
        self._extent = width, height - len(legend)
        if self._grid_for != (self.host.revision, width, height):
            self._grid_for, self._grid = (self.host.revision, width, height), self._draw_grid()
        x, y = self._cells()[self._topics.cursor].tolist()
        rows = list(self._grid)
        rows[y] = self._with_cursor(rows[y], x, self._topics.catalogue.label(self._topics.key))
        return rows + legend

    def _with_cursor(self, row: Line, x: int, label: str) -> Line:
        """The cursor brings its own label, or a neighbour's would seem to name it."""
        shown = f"◉{label if _is_narrow(label) else ''}"[: len(row) - x]
        after = row[x + len(shown) :]
        covered = len([*takewhile(lambda cell: cell.style == BOLD, after)])
        cursor = [Segment(char, CURSOR + BOLD) for char in shown]
        return [*row[:x], *cursor, *[_BLANK] * covered, *after[covered:]]

    def _cells(self) -> NDArray[np.int64]:
        """(rows of the list, 2) each topic's column and line."""
        positions = self._topics.catalogue.topics.positions[self._topics.keys]
        return np.asarray((positions * (np.array(self._extent) - 1)).round(), np.int64)

    def _draw_grid(self) -> list[Line]:
        """One segment a cell, so that the cursor can replace any of them."""
        catalogue, (width, height) = self._topics.catalogue, self._extent
        grid = [[_BLANK] * width for _ in range(height)]
        cells = dict(zip(self._topics.keys.tolist(), self._cells().tolist(), strict=True))
        for index, (x, y) in cells.items():
            grid[y][x] = Segment(*_SIGNS[catalogue.topics.group_codes[index]])
        marked = [index for index in cells if self._topics.mark(index)[0].text.strip()]

        def box_for(index: int, text: str) -> Box | None:
            x, y = cells[index]
            start = x + 1 if x + 1 + len(text) <= width else x - len(text)
            fits = start >= 0 and _is_narrow(text)
            return Box(start - 1, y - 0.6, start + len(text) + 1, y + 0.6) if fits else None

        taken = [Box(x, y - 0.1, x + 1, y + 0.1) for x, y in map(cells.__getitem__, marked)]
        most = width * height // _CELLS_PER_LABEL
        for index, text, box in place_labels(catalogue, self._topics.keys, box_for, most, taken):
            start, y = round(box.left + 1), round(box.top + 0.6)
            grid[y][start : start + len(text)] = [Segment(char, BOLD) for char in text]
            for x in (start - 1, start + len(text)):  # A gap sets it off, but its own sign stays.
                if 0 <= x < width and x != cells[index][0]:
                    grid[y][x] = _BLANK
        for index in sorted(marked, key=catalogue.sensitive.__contains__):
            x, y = cells[index]
            (grid[y][x],) = self._topics.mark(index)
        return grid

    def _legend(self, width: int) -> list[Line]:
        present = np.unique(self._topics.catalogue.topics.group_codes).tolist()
        entries = [(SENSITIVE_MARK, "sensitive"), (GLITCH_MARK, "glitch-heavy")]
        entries += [(_SIGNS[code], GROUPS[code]) for code in present]
        rows: list[Line] = [[]]
        for sign, words in entries:
            entry = line(" ", sign, (f" {words} ", DIM))
            if rows[-1] and width_of(rows[-1] + entry) > width:
                rows.append([])
            rows[-1] += entry
        return rows

    def clicked(self, x: int, y: int) -> None:
        if self._topics.key is not None and y < self._extent[1]:
            gaps = (self._cells() - [x, y]) * [1, _CELL_HEIGHT]
            self._topics.move(int(np.square(gaps).sum(1).argmin()))

    def _step(self, axis: int, sign: int) -> None:
        """To the nearest topic in another cell that way. Straying sideways counts double."""
        if self._topics.key is None:
            return
        cells = self._cells()
        gaps = (cells - cells[self._topics.cursor]) * [1, _CELL_HEIGHT]
        ahead, aside = sign * gaps[:, axis], np.abs(gaps[:, 1 - axis])
        if (ahead > 0).any():
            self._topics.move(int(np.where(ahead > 0, ahead + 2 * aside, np.inf).argmin()))

    def do_left(self) -> None:
        self._step(0, -1)

    def do_right(self) -> None:
        self._step(0, 1)

    def do_up(self) -> None:
        self._step(1, -1)

    def do_down(self) -> None:
        self._step(1, 1)


def _is_narrow(text: str) -> bool:
    """Wide and combining characters would push the rest of the line out of place."""
    return all(cell_len(char) == 1 for char in text)
