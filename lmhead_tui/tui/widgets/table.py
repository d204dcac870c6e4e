"""A list of any length. Only the rows in view are built, and a mere move builds none again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmhead_tui.tui.text import (
    BOLD,
    CURSOR,
    DIM,
    KEY,
    Line,
    fit,
    line,
    restyled,
    wrapped,
)
from lmhead_tui.tui.widgets.host import Host

_ROWS_KEPT = 1000


@dataclass(frozen=True)
class Column:
    """One column of a table."""

    title: str
    width: int
    """0 takes the room that is left. Tokens go there, last, so that Arabic cannot shift others."""
    cell: Callable[[int], str | Line]
    """Takes a row's key, and gives the cell's text, which must be safe to show."""
    right: bool = True
    needs: int = 0
    """The column is left out of a table narrower than this."""


class Table:
    """A list of rows, each with an integer key such as a token's id or a vector's index."""

    NUMBER = "number"
    """What a number typed after `:` means in this list."""

    def __init__(
        self,
        host: Host,
        columns: Sequence[Column] = (),
        keys: ArrayLike = (),
        empty: str = "Nothing to show.",
        moved: Callable[[int], None] | None = None,
    ) -> None:
        self.host = host
        self.columns = columns
        self.keys: NDArray[np.int64] = np.asarray(keys, np.int64)
        self.empty = empty
        self.moved = moved
        self.cursor = 0
        self.anchor: int | None = None
        """The row at which a selection began."""
        self.room = 0
        """The width that the last column had."""
        self._top, self._page = 0, 10
        self._rows: dict[int, Line] = {}
        self._rows_for: tuple[int, int] | None = None

    @property
    def key(self) -> int | None:
        """The key of the cursor's row, or None if the table is empty."""
        return int(self.keys[self.cursor]) if len(self.keys) else None

    def show(self, keys: ArrayLike, keep: bool = False) -> None:
        """Replace the rows. With `keep`, the cursor stays on its key if that is still there."""
        before, self._rows_for = self.key, None
        self.keys, self.anchor, self.cursor, self._top = np.asarray(keys, np.int64), None, 0, 0
        if not (keep and before is not None and self.move_to_key(before)):
            self.move(0)

    def move(self, row: int) -> None:
        """Move the cursor to a row, or to the nearest one that exists."""
        self.cursor = max(min(row, len(self.keys) - 1), 0)
        if self.moved and self.key is not None:
            self.moved(self.key)

    def move_to_key(self, key: int) -> bool:
        """Move the cursor to the row with this key, and say whether there is one."""
        rows = np.flatnonzero(self.keys == key)
        if len(rows):
            self.move(int(rows[0]))
        return bool(len(rows))

    def selection(self) -> range:
        """Give the selected rows, or with no selection the cursor's row."""
        ends = (self.cursor, self.cursor if self.anchor is None else self.anchor)
        return range(min(ends), min(max(ends) + 1, len(self.keys)))

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        if self.anchor is not None:
            return f"{len(self.selection()):,} selected"
        return f"{self.cursor + 1:,}/{len(self.keys):,}" if len(self.keys) else ""

    def clicked(self, y: int) -> None:
        """Move the cursor to where the user clicked."""
        if 1 <= y <= len(self.keys) - self._top:
            self.move(self._top + y - 1)

    def draw(self, width: int, height: int, active: bool) -> list[Line]:
        """Draw the titles and the rows in view, scrolled to show the cursor."""
        if not len(self.keys):
            return [[], *(line(" ", row) for row in wrapped(self.empty, width - 2, DIM))]
        self._page = max(height - 1, 1)
        if not self._top <= self.cursor < self._top + self._page:
            # A jump, since scrolling by one row would send the whole table at every key.
            self._top = self.cursor - self._page // 2
        self._top = max(min(self._top, len(self.keys) - self._page), 0)
        columns = [column for column in self.columns if column.needs <= width]
        self.room = width - 1 - sum(column.width + 1 for column in columns if column.width)
        titles = self._joined(columns, [line((column.title, DIM)) for column in columns])
        lines = [fit(line(" ", titles), width)]
        if self._rows_for != (self.host.revision, width) or len(self._rows) > _ROWS_KEPT:
            self._rows_for, self._rows = (self.host.revision, width), {}
        selected = self.selection() if self.anchor is not None else ()
        for row, key in enumerate(self.keys[self._top :][: self._page].tolist(), self._top):
            mark = "›" if row == self.cursor else "┃" if row in selected else " "
            if key not in self._rows:
                self._rows[key] = fit(self.row(key, columns), width - 1)
            text = line((mark, KEY), self._rows[key])
            if row == self.cursor or row in selected:
                text = restyled(text, CURSOR if row == self.cursor and active else BOLD)
            lines.append(text)
        return lines

    def row(self, key: int, columns: Sequence[Column]) -> Line:
        """Draw one row."""
        return self._joined(columns, [line(column.cell(key)) for column in columns])

    def _joined(self, columns: Sequence[Column], cells: Sequence[Line]) -> Line:
        joined: Line = []
        for column, cell in zip(columns, cells, strict=True):
            joined += line(fit(cell, column.width, column.right), " ") if column.width else cell
        return joined

    def do_down(self) -> None:
        """Move down."""
        self.move(self.cursor + 1)

    def do_up(self) -> None:
        """Move up."""
        self.move(self.cursor - 1)

    def do_page_down(self) -> None:
        """Move a page down."""
        self._turn(self._page)

    def do_page_up(self) -> None:
        """Move a page up."""
        self._turn(-self._page)

    def do_half_down(self) -> None:
        """Move half a page down."""
        self._turn(max(self._page // 2, 1))

    def do_half_up(self) -> None:
        """Move half a page up."""
        self._turn(-max(self._page // 2, 1))

    def do_top(self) -> None:
        """Go to the start."""
        self.move(0)

    def do_bottom(self) -> None:
        """Go to the end."""
        self.move(len(self.keys))

    def go_to(self, number: int) -> bool:
        """Go to the row that a typed number means, and say whether there is one."""
        return self.move_to_key(number)

    def _turn(self, rows: int) -> None:
        self._top += rows
        self.move(self.cursor + rows)
