"""Lay panels out as one figure, and turn a figure into a file's bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from string import ascii_lowercase
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmhead_tui.export.figures.style import drawable, styled

_COLUMNS = 2
_NOTEBOOK_DPI = 130
# Without the date, the same figure gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Panel:
    """One pair of axes."""

    title: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (3.4, 2.6)
    """The size is in inches. Two panels fill the width of a paper's page."""


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been loaded."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png", {"savefig.dpi": _NOTEBOOK_DPI})


def compose(panels: Sequence[Panel], titled: bool = True) -> Figure:
    """Lay panels out two to a row, lettered if there are several, without using pyplot."""
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    width, height = (max(sizes) for sizes in zip(*(one.size for one in panels), strict=True))
    with styled():
        figure = NotebookFigure((columns * width, rows * height), layout="constrained")
        cells = figure.add_gridspec(rows, columns)
        for index, panel in enumerate(panels):
            # Subfigures keep one panel's long labels from narrowing the panel above it.
            axes = figure.add_subfigure(cells[divmod(index, columns)]).add_subplot()
            if titled:
                letter = f"({ascii_lowercase[index]}) " if len(panels) > 1 else ""
                axes.set_title(letter + drawable(panel.title))
            panel.draw(axes)
    return figure


def figure_bytes(figure: Figure, format: str, settings: Mapping[str, Any] | None = None) -> bytes:
    """Render a figure in a format, with any extra matplotlib `settings`."""
    written = BytesIO()
    with styled(settings):
        figure.savefig(written, format=format, metadata=_METADATA.get(format))
    return written.getvalue()
