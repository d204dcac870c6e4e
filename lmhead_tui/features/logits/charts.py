"""A study's curves, which the command line, the explorer and the report each draw their own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.features.logits.laws import normalise
from lmhead_tui.features.logits.result import TrainingCheckpoint, at_k
from lmhead_tui.features.logits.study import Study

FitColumn = Literal["alpha", "r2"]
_NAMES = {"alpha": "alpha", "r2": "R²"}
_MOST_SPECTRA = 6


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    """The label is untrusted, since it can be a folder's name. Escape it before drawing it."""
    x: ArrayLike
    y: ArrayLike
    dashed: bool = False
    band: bool = False
    """The points are the outline of an area."""


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    log_x: bool = True
    log_y: bool = False


def context_spectrum(contexts: Contexts, index: int) -> Chart:
    (page, row), cutoffs = contexts.locate(index), contexts.cutoffs
    mu, alpha = (page.fit_column(name, cutoffs.k_index)[row] for name in ("mu", "alpha"))
    ranks = cutoffs.ranks
    curves = [
        Curve("logits", ranks, page.logits[row]),
        Curve(f"fit to the top {cutoffs.k:,}", ranks, mu - alpha * np.log(ranks), dashed=True),
    ]
    return Chart("Sorted logits", "rank", "logit", curves)


def normalised_spectra(studies: Mapping[str, Study]) -> Chart:
    """Each model's mean beside the law, and for one model the spread about its mean."""
    spectra = [study.geometry.spectrum for study in studies.values()]
    ranks, mean, std = map(np.array, (spectra[0].ranks, spectra[0].mean, spectra[0].std))
    law = normalise(-np.log(np.arange(1.0, ranks[-1] + 1))[None])[0, ranks - 1]
    curves = [Curve(name, one.ranks, one.mean) for name, one in zip(studies, spectra, strict=True)]
    curves.append(Curve("the law", ranks, law, dashed=True))
    if len(spectra) == 1:
        outline = np.r_[ranks, ranks[::-1]], np.r_[mean + std, (mean - std)[::-1]]
        curves.append(Curve("± 1 std", *outline, dashed=True, band=True))
    return Chart("Mean normalised spectrum", "rank", "normalised logit", curves)


def against_k(studies: Mapping[str, Study], column: FitColumn) -> Chart:
    """Chart a column against K for each study, beside the first study's baselines."""
    first = next(iter(studies.values()))
    sources = [
        *((name, one.geometry.fits, one.geometry.k, False) for name, one in studies.items()),
        *((baseline.name, baseline.fits, first.geometry.k, True) for baseline in first.baselines),
    ]
    curves = [
        Curve(
            f"{name} α {at_k(fits, k).alpha:.3f}",
            [fit.k for fit in fits],
            [getattr(fit, column) for fit in fits],
            dashed,
        )
        for name, fits, k, dashed in sources
    ]
    name = _NAMES[column]
    return Chart(f"{name} against K", "K", name, curves, log_y=column == "alpha")


def by_step(study: Study, column: FitColumn) -> Chart:
    """Chart a column by training step or, if any step is unknown, by the checkpoints' order."""
    stages, name = study.training, _NAMES[column]
    values = [getattr(at_k(stage.fits, study.geometry.k), column) for stage in stages]
    steps = [stage.step for stage in stages if stage.step is not None]
    if len(steps) < len(stages):
        curve = Curve(name, np.arange(1, len(stages) + 1), values)
        return Chart(f"{name} by checkpoint", "checkpoint, in order", name, [curve], log_x=False)
    return Chart(f"{name} by step", "step + 1", name, [Curve(name, np.add(steps, 1), values)])


def spectra_by_step(study: Study) -> Chart:
    last = len(study.training) - 1
    places = np.unique(np.linspace(0, last, _MOST_SPECTRA).round().astype(int))
    curves = [
        Curve(
            _label(stage := study.training[at]),
            stage.spectrum.ranks,
            stage.spectrum.mean,
            at < last,
        )
        for at in places.tolist()[::-1]
    ]
    return Chart("Mean normalised spectrum by step", "rank", "normalised logit", curves)


def training_charts(study: Study) -> list[Chart]:
    if not study.training:
        return []
    return [by_step(study, "alpha"), by_step(study, "r2"), spectra_by_step(study)]


def _label(stage: TrainingCheckpoint) -> str:
    return stage.name if stage.step is None else f"step {stage.step:,}"
