"""Small plots as inline SVG. Their colours come from the page's stylesheet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from lmhead_tui.export.report.rendering import render

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 466, 14, 236
_TICKS = 5
_Values = NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dashed", "dots"] = "line"


def line_plot(
    title: str,
    series: Sequence[Series],
    *,
    x_label: str,
    y_label: str,
    log_x: bool = False,
    log_y: bool = False,
) -> Markup:
    """A figure of up to six series. Points that an axis cannot show are left out."""
    points = []
    for one in series:
        xy = np.array([one.x, one.y], np.float64)
        shown = np.isfinite(xy) & ((xy > 0) | ~np.array([[log_x], [log_y]]))
        points.append(xy[:, shown.all(0)])
    every_x, every_y = np.concatenate(points, axis=1)
    x_axis = _Axis.over(every_x, log_x, _LEFT, _RIGHT, widen=False)
    y_axis = _Axis.over(every_y, log_y, _BOTTOM, _TOP, widen=True)
    lines = [
        (one, _path(x_axis.place(x), y_axis.place(y), one.style == "dots" or len(x) == 1))
        for one, (x, y) in zip(series, points, strict=True)
    ]
    return _figure(title, x_axis, x_label, y_axis, y_label, lines=lines)


def histogram(
    title: str,
    counts: ArrayLike,
    edges: ArrayLike,
    *,
    x_label: str,
    y_label: str,
    log_y: bool = False,
    marks: Mapping[str, float] | None = None,
) -> Markup:
    """`marks` are labelled upright lines."""
    marks = marks or {}
    x_axis = _Axis.over(np.r_[edges, [*marks.values()]], False, _LEFT, _RIGHT, widen=False)
    floor = 0.5 if log_y else 0  # So that a count of one has a bar.
    y_axis = _Axis.over(np.array([floor, np.max(counts)]), log_y, _BOTTOM, _TOP, widen=not log_y)
    sides, tops = x_axis.place(edges), y_axis.place(np.maximum(counts, floor))
    bars = "".join(
        f"M{left:.1f} {_BOTTOM}V{top:.1f}H{right:.1f}V{_BOTTOM}"
        for left, right, top in zip(sides, sides[1:], tops, strict=False)
    )
    placed = [(label, float(x_axis.place(at))) for label, at in marks.items()]
    return _figure(title, x_axis, x_label, y_axis, y_label, bars=bars, marks=placed)


@dataclass(frozen=True)
class _Axis:
    """`low` and `high` are logarithms on a log axis. They are drawn at `start` and `stop`."""

    low: float
    high: float
    log: bool
    start: int
    stop: int

    @classmethod
    def over(cls, values: _Values, log: bool, start: int, stop: int, widen: bool) -> Self:
        """`widen` takes the ends out to round numbers."""
        scaled = np.log10(values) if log else values
        low, high = (float(scaled.min()), float(scaled.max())) if len(scaled) else (0, 1)
        if math.isclose(low, high):
            room = abs(low) / 10 or 1
            low, high = low - room, high + room
        if widen:
            step = 0.5 if log else _round_step(high - low)
            low, high = math.floor(low / step) * step, math.ceil(high / step) * step
        return cls(low, high, log, start, stop)

    def place(self, values: ArrayLike) -> _Values:
        scaled = np.log10(values) if self.log else np.asarray(values)
        return np.asarray(np.interp(scaled, [self.low, self.high], [self.start, self.stop]))

    def ticks(self) -> list[tuple[str, float]]:
        span = self.high - self.low
        if self.log and span >= 1:
            powers = np.arange(math.floor(self.low), self.high + 1, math.ceil(span / 6))
            values = np.outer(10.0**powers, [1, 2, 5] if span < 2.5 else [1]).ravel()
            values = values[np.abs(np.log10(values) - self.low - span / 2) <= span / 2 + 1e-9]
        else:
            low, high = (10**self.low, 10**self.high) if self.log else (self.low, self.high)
            step = _round_step(high - low)
            values = step * np.arange(math.ceil(low / step - 1e-9), high / step + 1e-9)
        return [(f"{value:,g}", float(self.place(value))) for value in values]


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / _TICKS))
    return next(power * digit for digit in (1, 2, 5, 10) if span / (power * digit) <= _TICKS + 1)


def _path(x: _Values, y: _Values, dots: bool) -> str:
    points = dict.fromkeys(f"{across:.1f} {down:.1f}" for across, down in zip(x, y, strict=True))
    if dots or not points:
        return "".join(f"M{point}h0" for point in points)
    return "M" + "L".join(points)


def _figure(title: str, x: _Axis, x_label: str, y: _Axis, y_label: str, **drawn: object) -> Markup:
    frame = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    axes = {"x_ticks": x.ticks(), "x_label": x_label, "y_ticks": y.ticks(), "y_label": y_label}
    nothing: dict[str, object] = {"lines": [], "bars": "", "marks": []}
    return render("plot.html", title=title, **frame, **axes, **nothing | drawn)
