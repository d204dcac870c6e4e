"""The treemap of a model's themes, each with the names of its leading topics."""

from functools import partial
from itertools import islice

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.style import COLOURS, FONT_SIZE, drawable
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.overview import Theme
from lmhead_tui.features.topics.themes import Group
from lmhead_tui.features.topics.treemap import Tile

_SIZE = (6.8, 5.4)
# Lengths are in points. These two are the least that the axes get, once the title has room.
_WIDTH, _HEIGHT = 480, 362
_TITLE_HEIGHT, _LINE_HEIGHT, _PADDING = 15, 8, 3
_SHAPE, _LEAST_AREA = 2.0, 2000
_LABEL_FONT = FontProperties(size=FONT_SIZE - 1.5, weight="bold")
_TOPIC_FONT = FontProperties(size=FONT_SIZE - 2)
_COLOURS: dict[Group, str] = {
    "subjects": "accent",
    "names and places": "green",
    "languages": "plum",
    "code": "warm",
}


def theme_treemap(catalogue: Catalogue, name: str = "") -> Panel:
    """Draw the themes. There must be topics, and the catalogue decides which text is hidden."""
    area = "number of topics" if catalogue.shares is None else "share of its own text"
    title = f"The themes{f' of {name}' if name else ''}, by {area}"
    return Panel(title, partial(_draw, catalogue), _SIZE)


def _draw(catalogue: Catalogue, axes: Axes) -> None:
    axes.set(xlim=(0, _WIDTH), ylim=(_HEIGHT, 0))
    axes.set_axis_off()
    top = 0.0
    for band in catalogue.bands:
        _write(axes, 0, top + _TITLE_HEIGHT - 2 * _PADDING, band.title, FontProperties(), "faint")
        top += _TITLE_HEIGHT
        bottom = top + band.height * (_HEIGHT - _TITLE_HEIGHT * len(catalogue.bands))
        whole = Tile(0, top, _WIDTH, bottom)
        for theme, tile in band.tiled(whole, _SHAPE, _LEAST_AREA, 2 * _LINE_HEIGHT + _PADDING):
            _draw_tile(catalogue, axes, theme, tile)
        top = bottom


def _draw_tile(catalogue: Catalogue, axes: Axes, theme: Theme, tile: Tile) -> None:
    width, height = tile.right - tile.left, tile.bottom - tile.top
    colour = "faint" if theme.general else _COLOURS[theme.group]
    corner = (tile.left + 0.6, tile.top + 0.6)
    axes.add_patch(Rectangle(corner, width - 1.2, height - 1.2, fc=COLOURS[colour], alpha=0.13))

    def fitting(texts: list[str], font: FontProperties) -> list[str]:
        """Give the first of the texts that fits the tile's width, or none."""
        measure = partial(text_to_path.get_text_width_height_descent, prop=font, ismath=False)
        return [*islice((text for text in texts if measure(text)[0] <= width - 2 * _PADDING), 1)]

    labels = theme.labels()
    heading = fitting(labels[:-1], _LABEL_FONT) or [
        *fitting([labels[-1][:length] for length in range(len(labels[-1]), 0, -1)], _LABEL_FONT),
        theme.amount(),
    ]
    lines = [(text, _LABEL_FONT, colour) for text in heading]
    if count := sum(index in catalogue.sensitive for index in theme.topics):
        marks = fitting([f"▲ {count} sensitive", f"▲ {count}"], _TOPIC_FONT)
        lines += [(text, _TOPIC_FONT, "red") for text in marks]
    room = int((height - _PADDING) / _LINE_HEIGHT)
    for index in catalogue.examples(theme)[: 2 * room]:
        words = catalogue.name(index).split(", ")
        shorter = [", ".join(words[:count]) for count in range(len(words), 0, -1)]
        # A name in a script that the font lacks would be a row of codes.
        names = fitting([name for name in shorter if name == drawable(name)], _TOPIC_FONT)
        lines += [(name, _TOPIC_FONT, "ink") for name in names]
    for place, (text, font, ink) in enumerate(lines[:room]):
        _write(axes, tile.left + _PADDING, tile.top + (place + 0.8) * _LINE_HEIGHT, text, font, ink)


def _write(axes: Axes, x: float, y: float, text: str, font: FontProperties, colour: str) -> None:
    style = {"size": font.get_size(), "weight": font.get_weight(), "color": COLOURS[colour]}
    axes.text(x, y, text, style, va="center_baseline").set_in_layout(False)
