"""Colours, lines and text that every figure shares."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from lmhead_tui.vocabulary.literal import escape, literal

COLOURS = {
    "paper": "#ffffff",
    "ink": "#1c2128",
    "faint": "#59636e",
    "rule": "#d8dee4",
    "accent": "#1f5fbf",
    "warm": "#a8500a",
    "green": "#1a7347",
    "plum": "#83369c",
    "red": "#b4232f",
}
"""The names are those of the report's stylesheet, which swaps the colours on a dark page."""
FONT_SIZE = 8
_FONT = "DejaVu Sans"  # It comes with matplotlib, so a figure is the same on every machine.
_SERIES_COLOURS = ("accent", "warm", "green", "plum", "red", "faint", "ink")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (2.2, 2.2)))
_MARKERS = "os^Dvp"
_SETTINGS: dict[Any, Any] = {
    "font.family": _FONT,
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # A token such as $x$ is text.
    "text.color": COLOURS["ink"],
    "axes.labelcolor": COLOURS["ink"],
    "axes.edgecolor": COLOURS["faint"],
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": COLOURS["rule"],
    "grid.linewidth": 0.5,
    "xtick.color": COLOURS["faint"],
    "ytick.color": COLOURS["faint"],
    "xtick.labelcolor": COLOURS["ink"],
    "ytick.labelcolor": COLOURS["ink"],
    "lines.linewidth": 1.3,
    "lines.markersize": 3.2,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # Many venues refuse the default, Type 3 fonts.
    "svg.hashsalt": "lmhead",  # Otherwise an SVG's ids are random.
}
_settings_lock = RLock()


@contextmanager
def styled(extra: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Apply our matplotlib settings, and restore the caller's afterwards. It is thread-safe."""
    with _settings_lock, matplotlib.style.context(["default", _SETTINGS, dict(extra or {})]):
        yield


def series_style(index: int, marked: bool = False) -> dict[str, Any]:
    """Series differ in dashes and markers as well as colour, so that they survive a grey print."""
    return {
        "color": COLOURS[_SERIES_COLOURS[index % len(_SERIES_COLOURS)]],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)] if marked else "",
    }


def drawable(text: str) -> str:
    """Escape text for a figure. A character that the font lacks is written as its code."""
    return "".join(char if ord(char) in _glyphs() else escape(ord(char)) for char in literal(text))


def plain_ticks(axis: Axis, whole: bool = False) -> None:
    """Ticks read 1,000 and 0.5, also on a log axis. Call it once the data is drawn.

    Their number is fixed. If it followed the axes' size, the layout could leave a label no room.
    """
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        if high < 4 * low:
            axis.set_major_locator(MaxNLocator(5))
        else:
            multiples = (1, 2, 5) if high < 200 * low else (1,)
            axis.set_major_locator(LogLocator(subs=multiples, numticks=9))
        axis.set_minor_formatter(NullFormatter())
    else:
        axis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(_tick_label))


def _tick_label(value: float, _: int | None) -> str:
    return f"{value:,.8g}".replace("-", "−")


@cache
def _glyphs() -> frozenset[int]:
    """Titles are bold, and that face has slightly fewer characters."""
    regular, bold = (get_font(findfont(name)).get_charmap() for name in (_FONT, f"{_FONT}:bold"))
    return frozenset(regular.keys() & bold.keys())
