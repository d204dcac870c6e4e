"""From a figure's name to a matplotlib Figure, and from that to a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from lmhead_tui.atomic import replacing
from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import Study, latest_study, study_logits
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import NO_TOPICS
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureName = Literal["spectrum", "glitches", "topics", "logits", "compare"]
FIGURE_NAMES: tuple[FigureName, ...] = get_args(FigureName)
FIGURE_SUFFIXES = (".svg", ".pdf", ".png")
MOST_MODELS = 12


def draw_figure(
    model: AuditState,
    name: str,
    others: Sequence[AuditState] = (),
    *,
    n: int | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> "Figure":
    """Draw the figure `name`. `others` share its axes, or for `compare` give the earlier model.

    `n` is how many singular values the spectrum shows, and 0 is all.
    """
    check_request(name, len(others), n)
    models = [model, *others]
    for one in models:
        one.origin.require_weights()
    progress("Loading matplotlib", 0, 0)
    from lmhead_tui.export.figures import compare, curves, glitches, logits, page, spectrum, topics

    if name == "spectrum":
        panels = spectrum.spectrum_panels(models, n)
    elif name == "glitches":
        panels = glitches.glitch_panels(models)
    elif name == "topics":
        if not len(found := find_topics(model, progress)):
            raise LmheadError(f"{NO_TOPICS} So there is nothing to draw.")
        panels = [
            topics.theme_treemap(Catalogue(model, found, reveal), *curves.model_names(models))
        ]
    elif name == "logits":
        panels = logits.logit_panels([_study(one, progress) for one in models])
    else:
        comparison = compare_models(
            others[0], model, RunPolicy(run=False), reveal=reveal, topics=False, progress=progress
        )
        panels = compare.compare_panels(others[0], model, comparison)
    progress("Drawing", 0, 0)
    return page.compose(panels)


def check_request(name: str, others: int, n: int | None = None) -> None:
    """Refuse a bad request. This is quick, so call it before any model is opened."""
    if name not in FIGURE_NAMES:
        raise LmheadError(f"There is no figure {name!r}. Choose from: {', '.join(FIGURE_NAMES)}.")
    if name == "compare" and others != 1:
        raise LmheadError("The figure compare needs exactly one earlier model to draw against.")
    if name == "topics" and others:
        raise LmheadError("Each model has its own topics. Draw one model at a time.")
    if others >= MOST_MODELS:
        raise LmheadError(f"A figure holds at most {MOST_MODELS} models. Give fewer.")
    if n is not None and name != "spectrum":
        raise LmheadError("Only the spectrum takes a number of singular values. Leave it out.")
    if n is not None and (not isinstance(n, int) or n < 0):
        raise LmheadError("The number of singular values is a whole number. Give 0 for all.")


def check_figure_destination(path: Path) -> Path:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise LmheadError(
            f"Cannot tell what kind of figure {path} is. End its name in .svg, .pdf or .png."
        )
    return check_destination(path)


def save_figure(figure: "Figure", path: Path) -> None:
    """Save a figure atomically, in the format of the path's suffix."""
    from lmhead_tui.export.figures.page import figure_bytes

    with replacing(check_figure_destination(path)) as draft:
        draft.write_bytes(figure_bytes(figure, path.suffix.lower()[1:]))


def _study(model: AuditState, progress: Progress) -> Study:
    """Return the latest run over text, or else make one over the built-in text."""
    return latest_study(model) or study_logits(
        model, texts_for(model, (), progress), SamplingPlan(), progress=progress
    )
