"""The map of topics, with sensitive and glitch-heavy ones marked."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from lmhead_tui.export.figures.curves import add_legend
from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.style import COLOURS, FONT_SIZE, drawable
from lmhead_tui.features.topics.landmarks import Box, place_labels
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import GROUPS

_SIZE = (6.8, 5.4)
_POINTS = (420, 310)
"""The least width and height of the map's unit square, once the legend and title have room."""
_MARGIN = (28, 6)
_LABEL_SIZE = FONT_SIZE - 1.5
_GAP = 4  # Points between a topic and its label.
_MOST_LABELS = 70
_AREA = 16  # One for all, so that an SVG defines each marker once and is a fifth of the size.
# In the order of `GROUPS`. Each has its own marker, so that none depends on colour.
_SIGNS = tuple(
    zip("o^sDvP*", ("accent", "green", "warm", "faint", "ink", "plum", "faint"), strict=True)
)
_MARKS = {"sensitive": ("o", "red"), "glitch-heavy": ("s", "ink")}


def topic_map(catalogue: Catalogue, name: str = "") -> Panel:
    """There must be topics. The catalogue decides which text is hidden."""
    title = f"{len(catalogue.topics):,} topics{f' of {name}' if name else ''}"
    return Panel(title, partial(_draw, catalogue), _SIZE)


def _draw(catalogue: Catalogue, axes: Axes) -> None:
    topics, entries = catalogue.topics, []
    for code, (group, (marker, colour)) in enumerate(zip(GROUPS, _SIGNS, strict=True)):
        if (chosen := topics.group_codes == code).any():
            x, y = topics.positions[chosen].T
            axes.scatter(x, y, _AREA, COLOURS[colour], marker=marker, alpha=0.45, lw=0)
            key = Line2D(
                [], [], ls="", marker=marker, ms=5, mew=0, color=COLOURS[colour], alpha=0.6
            )
            entries.append((key, f"{group} ({chosen.sum():,})"))

    marked = [*catalogue.sensitive], np.flatnonzero(catalogue.glitch_heavy).tolist()
    for indices, (meaning, (marker, colour)) in zip(marked, _MARKS.items(), strict=True):
        x, y = topics.positions[indices].T
        (rings,) = axes.plot(x, y, marker, ms=7.5, mew=1.1, mfc="none", color=COLOURS[colour])
        entries.append((rings, f"{meaning} ({len(indices):,})"))

    _label(catalogue, axes, [*marked[0], *marked[1]])
    across, down = np.divide(_MARGIN, _POINTS)
    axes.set(xlim=(-across, 1 + across), ylim=(1 + down, -down))  # Y runs down, as on the screen.
    axes.set_axis_off()  # Only nearness means anything.
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 5}
    add_legend(axes, entries, handlelength=1, columnspacing=1.4, **place)


def _label(catalogue: Catalogue, axes: Axes, marked: list[int]) -> None:
    """Sensitive topics are labelled first, and then others wherever there is room."""
    points = catalogue.topics.positions * _POINTS
    font = FontProperties(size=_LABEL_SIZE)

    def label_of(index: int, word: str) -> str:
        """A sensitive topic gets its category, or an innocent word would be marked in red."""
        if found := catalogue.sensitive.get(index):
            return drawable(catalogue.model.prose(found.category, catalogue.reveal) or "")
        return word

    def box_for(index: int, word: str) -> Box | None:
        text = label_of(index, word)
        # A run of dots or dashes would look like part of the drawing.
        if text != drawable(text) or not any(map(str.isalnum, text)):
            return None
        (x, y), gap = points[index].tolist(), _GAP + 1.5 * (index in marked)
        width = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        sides = [
            Box(left, y - 0.7 * _LABEL_SIZE, left + width + 2, y + 0.7 * _LABEL_SIZE)
            for left in (x + gap, x - gap - width - 2)
            if -_MARGIN[0] <= left <= _POINTS[0] + _MARGIN[0] - width
        ]
        return next((box for box in sides if not any(map(box.overlaps, taken))), None)

    taken = [Box(x - _GAP, y - _GAP, x + _GAP, y + _GAP) for x, y in points[marked].tolist()]
    sensitive = np.array([*catalogue.sensitive], np.int64)
    others = np.setdiff1d(np.arange(len(points)), sensitive)
    for indices, colour in ((sensitive, "red"), (others, "ink")):
        for index, word, box in [*place_labels(catalogue, indices, box_for, _MOST_LABELS, taken)]:
            taken.append(box)
            axes.annotate(
                label_of(index, word),
                tuple(catalogue.topics.positions[index]),
                (box.left - points[index, 0], 0),
                textcoords="offset points",
                va="center_baseline",
                color=COLOURS[colour],
                fontsize=_LABEL_SIZE,
                bbox={"fc": COLOURS["paper"], "lw": 0, "alpha": 0.7, "pad": 0.6},
            ).set_in_layout(False)
