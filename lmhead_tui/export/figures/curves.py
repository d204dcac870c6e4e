"""What the panels share: several models under distinct names, and a legend of untrusted text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from lmhead_tui.audit.model import Model
from lmhead_tui.export.figures.style import drawable, plain_ticks

_LONGEST_NAME = 36


def model_names(models: Sequence[Model]) -> list[str]:
    """The shortest kind of name that tells the models apart, as two runs' checkpoint-500."""
    short = [Path(model.name).name for model in models]
    with_parent = ["/".join(Path(model.name).parts[-2:]) for model in models]
    for names in (short, [model.label for model in models], with_parent):
        if len({*map(_shortened, names)}) == len(models):
            return [*map(_shortened, names)]
    return [f"{_shortened(name)} ({number})" for number, name in enumerate(short, 1)]


def finish(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis)


def add_legend(axes: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """From (artist, label). Labels are given outright, since matplotlib drops one such as _run."""
    artists, labels = zip(*entries, strict=True)
    axes.legend(artists, [drawable(label) for label in labels], **options)


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
