"""What the panels share: several models under distinct names, and a legend of untrusted text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.figures.style import FONT_SIZE, drawable, plain_ticks

_LONGEST_NAME = 36
_LEGEND_CHARACTERS = 38
_TICKS_AND_LABEL = 0.42  # The inches that ticks and a label take under the axes.


def model_names(models: Sequence[AuditState]) -> list[str]:
    """Return short names that tell the models apart, even if two are both checkpoint-500."""
    short = [Path(model.name).name for model in models]
    with_parent = ["/".join(Path(model.name).parts[-2:]) for model in models]
    for names in (short, [model.label for model in models], with_parent):
        if len({*map(_shortened, names)}) == len(models):
            return [*map(_shortened, names)]
    return [f"{_shortened(name)} ({number})" for number, name in enumerate(short, 1)]


def finish(axes: Axes, x_label: str, y_label: str, whole_x: bool = False) -> None:
    """Label the axes and set their ticks."""
    axes.set(xlabel=x_label, ylabel=y_label)
    plain_ticks(axes.xaxis, whole_x)
    plain_ticks(axes.yaxis)


def add_legend(axes: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """Add a legend from (artist, label) pairs. matplotlib alone would drop a label like _run."""
    artists, labels = zip(*entries, strict=True)
    texts = [drawable(label) for label in labels]
    # Smaller for long names, which would otherwise be wider than the panel.
    size = (FONT_SIZE - 1) * min(1, _LEGEND_CHARACTERS / max(map(len, texts)))
    axes.legend(artists, texts, fontsize=size, **options)


def under(axes: Axes) -> dict[str, Any]:
    """Return the options that put a legend under the axes, where it covers no curve."""
    down = ScaledTranslation(0, -_TICKS_AND_LABEL, axes.figure.dpi_scale_trans)
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": axes.transAxes + down}
    return {"loc": "upper center", "borderaxespad": 0, **anchor}


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
