"""Line plots in braille dots, and histograms in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.style import Style

from lmhead_tui.tui.text import ACCENT, ALERT, DIM, KEY, PLAIN, Line, line

_DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]], np.uint8)
_BLANK_BRAILLE = 0x2800
_BLOCKS = " ▁▂▃▄▅▆▇█"
_GUTTER = 8
_MARKS = 4
Cell = tuple[str, Style]


@dataclass(frozen=True, eq=False)
class Series:
    """One line of a plot."""

    x: ArrayLike
    y: ArrayLike
    style: Style = ACCENT
    label: str = ""
    dotted: bool = False
    """Whether the line is dotted, which tells it from another without colour."""
    mark: str = ""
    """A character set along the line, which tells it from other dotted ones."""


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    log: bool

    @classmethod
    def over(cls, values: NDArray[np.float64], log: bool) -> "_Axis":
        """Make an axis that spans the values."""
        scaled = np.log(values) if log else values
        low, high = (float(scaled.min()), float(scaled.max())) if len(scaled) else (0, 1)
        return cls(low, high if high > low else low + 1, log)

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """Give each value's place along the axis, from 0 to 1."""
        scaled = np.log(np.maximum(values, 1e-300)) if self.log else np.asarray(values, np.float64)
        return ((scaled - self.low) / (self.high - self.low)).clip(0, 1)

    def label(self, share: float) -> str:
        """Write the value that lies at this share of the axis."""
        value = self.low + share * (self.high - self.low)
        return short(float(np.exp(value)) if self.log else value)


class Plot:
    """Series on shared axes. The dots are set once for each size, so a cursor moves cheaply."""

    def __init__(self, series: Sequence[Series], log_x: bool = False, log_y: bool = False) -> None:
        self._series = series
        self._points = []
        for one in series:
            x, y = np.asarray(one.x, np.float64), np.asarray(one.y, np.float64)
            drawn = np.isfinite(x + y) & ((x > 0) | (not log_x)) & ((y > 0) | (not log_y))
            self._points.append((x[drawn], y[drawn]))
        self._x, self._y = (
            _Axis.over(np.concatenate([[], *(points[axis] for points in self._points)]), log)
            for axis, log in enumerate((log_x, log_y))
        )
        self._size = (0, 0)
        self._cells: list[list[Cell]] = []
        self._rows: list[Line] = []

    def legend(self) -> Line:
        """Draw each series' name in its style."""
        keys = [
            line((f"{one.mark or ('┈' if one.dotted else '━')} ", one.style), f"{one.label}  ")
            for one in self._series
        ]
        return line(*keys)

    def draw(
        self, width: int, height: int, cursor: tuple[float, float] | None = None
    ) -> list[Line]:
        """Draw the plot at this size, with a mark at any cursor."""
        columns, rows = width - _GUTTER, height - 2
        if columns < 4 or rows < 1:
            return []
        if (columns, rows) != self._size:
            self._size, self._cells = (columns, rows), self._rasterise(columns, rows)
            self._rows = [self._row(y, cells) for y, cells in enumerate(self._cells)]
        lines, base = list(self._rows), [("─", DIM)] * columns
        if cursor:
            x = round(float(self._x.share(cursor[0])) * (2 * columns - 1)) // 2
            y = round((1 - float(self._y.share(cursor[1]))) * (4 * rows - 1)) // 4
            lines[y] = self._row(y, [*self._cells[y][:x], ("●", KEY), *self._cells[y][x + 1 :]])
            base[x] = ("▲", KEY)
        low, high = self._x.label(0), self._x.label(1)
        ends = " " * _GUTTER + low + high.rjust(columns - len(low))
        return [*lines, line(("└".rjust(_GUTTER), DIM), _merged(base)), line((ends, DIM))]

    def x_at(self, column: int) -> float:
        """Give the x value under a column of the lines that `draw` gave."""
        share = min(max((column - _GUTTER) / max(self._size[0] - 1, 1), 0), 1)
        value = self._x.low + share * (self._x.high - self._x.low)
        return float(np.exp(value)) if self._x.log else value

    def _row(self, y: int, cells: list[Cell]) -> Line:
        last = self._size[1] - 1
        ticked = y in (0, last) or (y % 4 == 0 and y < last - 1)
        label = f"{self._y.label(1 - y / max(last, 1))}┤" if ticked else "│"
        return line((label.rjust(_GUTTER), DIM), _merged(cells))

    def _rasterise(self, columns: int, rows: int) -> list[list[Cell]]:
        bits, owners = np.zeros((rows, columns), np.uint8), np.zeros((rows, columns), np.int64)
        marks: dict[tuple[int, int], Cell] = {}
        for owner, (x, y) in enumerate(self._points):
            if not len(x):
                continue
            across = self._x.share(x) * (2 * columns - 1)
            down = (1 - self._y.share(y)) * (4 * rows - 1)
            # A dot at every step along the path, so that a steep stretch has no gaps.
            steps = np.maximum(np.abs(np.diff(across)), np.abs(np.diff(down)))
            path = np.r_[0, steps.cumsum()]
            along = np.r_[np.arange(0, path[-1], 3 if self._series[owner].dotted else 1), path[-1]]
            xs, ys = (np.interp(along, path, axis).round().astype(int) for axis in (across, down))
            np.bitwise_or.at(bits, (ys // 4, xs // 2), _DOT_BITS[ys % 4, xs % 2])
            owners[ys // 4, xs // 2] = owner
            if (series := self._series[owner]).mark:
                # Each series starts further along, so that lines that coincide show every mark.
                shares = (np.arange(_MARKS) + (owner + 0.5) / len(self._series)) / _MARKS
                for dot in (shares * len(xs)).astype(int):
                    marks[ys[dot] // 4, xs[dot] // 2] = series.mark, series.style
        cells = [
            [
                (chr(_BLANK_BRAILLE + dots), self._series[owner].style) if dots else (" ", PLAIN)
                for dots, owner in zip(*row, strict=True)
            ]
            for row in zip(bits.tolist(), owners.tolist(), strict=True)
        ]
        for (row, column), mark in marks.items():
            cells[row][column] = mark
        return cells


class Histogram:
    """Bars that stand out on the suspect side of a `cut`. `log` keeps a thin tail visible."""

    def __init__(
        self, values: ArrayLike, cut: float | None = None, above: bool = True, log: bool = False
    ) -> None:
        numbers = np.asarray(values, np.float64)
        self._values = numbers[np.isfinite(numbers)]
        self._cut, self._above, self._log = cut, above, log
        self._x = _Axis.over(np.r_[self._values, [] if cut is None else [cut]], log=False)
        self._size = (0, 0)
        self._bars: list[Line] = []

    def draw(self, width: int, height: int, cursor: float | None = None) -> list[Line]:
        """Draw the bars over their axis, with a mark at any cursor."""
        low, high = f"{self._x.label(0)} ", f" {self._x.label(1)}"
        width -= len(low + high)
        if width < 4 or height < 2:
            return []
        if (width, height) != self._size:
            self._size = width, height
            self._bars = [line(" " * len(low), row) for row in self._stack(width, height - 1)]
        base: list[Cell] = [("─", DIM)] * width
        for value, mark in ((self._cut, ("╂", ALERT)), (cursor, ("▲", KEY))):
            if value is not None:
                base[int(self._bins(value, width))] = mark
        return [*self._bars, line((low, DIM), _merged(base), (high, DIM))]

    def _bins(self, values: ArrayLike, width: int) -> NDArray[np.int64]:
        bins: NDArray[np.int64] = np.minimum(self._x.share(values) * width, width - 1).astype(int)
        return bins

    def _stack(self, width: int, rows: int) -> list[Line]:
        counts = np.bincount(self._bins(self._values, width), minlength=width)
        heights = np.log1p(counts) if self._log else counts
        eighths = np.ceil(8 * rows * heights / (heights.max() or 1)).astype(int).tolist()
        styles = [ACCENT] * width
        if self._cut is not None:
            edge = int(self._bins(self._cut, width))
            styles = [
                ALERT if x == edge or (x > edge) == self._above else ACCENT for x in range(width)
            ]
        return [
            _merged(
                [
                    (_BLOCKS[min(max(n - 8 * y, 0), 8)], s)
                    for n, s in zip(eighths, styles, strict=True)
                ]
            )
            for y in reversed(range(rows))
        ]


def short(value: float) -> str:
    """Write a number in at most seven cells."""
    if 100 <= abs(value) < 1e5:
        return f"{value:,.0f}"
    return f"{value:.3g}" if value == 0 or 0.01 <= abs(value) < 100 else f"{value:.0e}"


def _merged(cells: Sequence[Cell]) -> Line:
    runs = groupby(cells, key=lambda cell: cell[1])
    return line(*(("".join(char for char, _ in run), style) for style, run in runs))
