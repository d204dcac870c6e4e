"""What changed between two heads: their spectra, their vectors and the rows that moved most."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.figures.curves import add_legend, finish, model_names, under
from lmhead_tui.export.figures.page import Panel
from lmhead_tui.export.figures.spectrum import spectrum_panel
from lmhead_tui.export.figures.style import COLOURS, FONT_SIZE, drawable, plain_ticks, series_style
from lmhead_tui.features.compare.result import PAIRING_WORDS, Comparison, MovedToken
from lmhead_tui.vocabulary.literal import BLUR, literal_token

_MOVED = 15
_LONGEST_TOKEN = 20


def compare_panels(a: AuditState, b: AuditState, comparison: Comparison) -> list[Panel]:
    """Return the comparison's panels. Models with different bases get none on moved rows."""
    panels = [
        both_spectra(a, b),
        Panel("Tokens that each vector keeps", partial(_draw_kept, comparison)),
    ]
    if moved := comparison.moved[:_MOVED]:
        panels.append(Panel("Rows that moved most", partial(_draw_moved, moved)))
    if comparison.difference:
        panels.append(Panel("Vectors of the difference", partial(_draw_difference, comparison)))
    return panels


def both_spectra(a: AuditState, b: AuditState) -> Panel:
    names = [f"{side}: {name}" for side, name in zip("AB", model_names([a, b]), strict=True)]
    return spectrum_panel([a, b], 0, log=True, names=names)


def _draw_kept(comparison: Comparison, axes: Axes) -> None:
    vectors, entries = comparison.vectors, []
    overlaps: dict[str, list[float | None]] = {
        PAIRING_WORDS["basis" if comparison.same_basis else "rebuilt"]: [
            v.carried for v in vectors
        ],
        PAIRING_WORDS["matched"]: [one.matched_overlap for one in vectors],
        PAIRING_WORDS["index"]: [one.index_overlap for one in vectors],
    }
    for index, (pairing, shares) in enumerate(overlaps.items()):
        style = series_style(index, marked=True)
        style["linewidth"] = 0.8 if index else 1.3
        percent = 100 * np.array(shares, np.float64)
        (line,) = axes.plot([one.index for one in vectors], percent, zorder=5 - index, **style)
        entries.append((line, pairing))
    axes.set_ylim(-4, 104)
    finish(axes, "A's vector", "% of both poles' tokens", whole_x=True)
    add_legend(axes, entries, ncols=2, columnspacing=1, handlelength=2.2, **under(axes))


def _draw_moved(moved: Sequence[MovedToken], axes: Axes) -> None:
    places = range(len(moved))
    axes.barh(places, [token.distance for token in moved], 0.7, color=COLOURS["accent"])
    axes.set_yticks(places, [_token_label(token) for token in moved], fontsize=FONT_SIZE - 1.5)
    axes.set(ylim=(len(moved) - 0.4, -0.6), xlabel="‖b − a‖ / ‖a‖")
    axes.tick_params("y", length=0)
    axes.grid(False)
    axes.grid(True, axis="x")
    plain_ticks(axes.xaxis)


def _draw_difference(comparison: Comparison, axes: Axes) -> None:
    vectors = comparison.difference
    shares = [100 * one.share for one in vectors]
    axes.bar([one.index for one in vectors], shares, color=COLOURS["accent"])
    finish(axes, "vector of the centred B − A", "% of ‖B − A‖²", whole_x=True)


def _token_label(token: MovedToken) -> str:
    text = BLUR if token.text is None else drawable(literal_token(token.text))
    return f"{text[:_LONGEST_TOKEN]}{'…' * (len(text) > _LONGEST_TOKEN)} ({token.id})"
