"""The singular values of one model or several, on a linear axis and on a log one."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.figures.curves import add_legend, finish, model_names
from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.style import series_style

_PAPER_VALUES = 20
_MOST_MARKED = 40


def spectrum_panels(models: Sequence[AuditState], n: int | None = None) -> list[Panel]:
    """Plot `n` values (0 is all) on a linear and a log axis. By default they get 20 and all."""
    linear = _PAPER_VALUES if n is None else n
    return [spectrum_panel(models, linear, log=False), spectrum_panel(models, n or 0, log=True)]


def spectrum_panel(
    models: Sequence[AuditState], n: int, log: bool, names: Sequence[str] | None = None
) -> Panel:
    """Plot the first `n` singular values, without those too small to be resolved."""
    cut = 0 < n < max(model.spectrum.resolved for model in models)
    title = f"{f'Top {n:,} singular values' if cut else 'Singular values'}{', log axis' * log}"
    return Panel(title, partial(_draw, models, names or model_names(models), n or None, log))


def _draw(
    models: Sequence[AuditState], names: Sequence[str], n: int | None, log: bool, axes: Axes
) -> None:
    entries = []
    for index, (model, name) in enumerate(zip(models, names, strict=True)):
        values = model.spectrum.singular_values[: model.spectrum.resolved][:n]
        (line,) = axes.plot(values, **series_style(index, len(values) <= _MOST_MARKED))
        entries.append((line, name))
    if log:
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    finish(axes, "vector", "singular value", whole_x=True)
    add_legend(axes, entries, loc="upper right")
