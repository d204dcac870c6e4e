"""A study's figures in tables, which the command line, the explorer and the report all show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmhead_tui.features.logits.result import AlphaCorrelations, Geometry, LineFit, at_k
from lmhead_tui.features.logits.study import Study, weights_label
from lmhead_tui.wording import Heading, Numeric, counted

_LEADING_VECTORS = 8


@dataclass(frozen=True)
class SummaryTable:
    title: str
    headings: Sequence[Heading]
    rows: Sequence[Sequence[str]]
    """The cells hold file names, which are untrusted. Escape them before showing them."""
    remark: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Return whether each column holds numbers."""
        return [isinstance(heading, Numeric) for heading in self.headings]


def describe_run(geometry: Geometry) -> str:
    return (
        f"{counted(geometry.contexts, 'context')} from {counted(len(geometry.files), 'text')}, "
        f"context length {geometry.context_length:,}, stride {geometry.stride:,}, temperature "
        f"{geometry.temperature:g}{', random weights' * geometry.random_init}"
    )


def tables_of(study: Study) -> list[SummaryTable]:
    makers = (fit_table, _tail, baseline_table, file_table, correlation_table, _training, _vectors)
    return [table for make in makers if (table := make(study)).rows]


def fit_table(study: Study) -> SummaryTable:
    geometry = study.geometry
    return SummaryTable(
        "z(r) = mu - alpha ln r over the top K, and its rival z(r) = a + b r^-c",
        (
            Numeric("K"),
            Numeric("alpha"),
            Numeric("mu"),
            Numeric("R²"),
            Numeric("RMSE"),
            Numeric("rival c"),
            Numeric("R²"),
            Numeric("RMSE"),
        ),
        [
            (
                *(f"{fit.k:,}", _alpha(fit), f"{fit.mu:.2f}", _r2(fit), f"{fit.rmse:.3f}"),
                *(f"{fit.power_c:.3f}", f"{fit.power_r2:.3f}", f"{fit.power_rmse:.3f}"),
            )
            for fit in geometry.fits
        ],
        f"Means ± standard deviations over contexts. At K = {geometry.k:,} the median alpha is "
        f"{geometry.alpha_median:.3f} and the median R² {geometry.r2_median:.3f}.",
    )


def _tail(study: Study) -> SummaryTable:
    return SummaryTable(
        "Error of a tail rebuilt from the line",
        (Numeric("K"), Numeric("KL"), Numeric("JS"), Numeric("total variation")),
        [(f"{f.k:,}", f"{f.kl:.4f}", f"{f.js:.4f}", f"{f.tv:.4f}") for f in study.geometry.fits],
    )


def baseline_table(study: Study) -> SummaryTable:
    geometry = study.geometry
    sources = [
        (weights_label(geometry), geometry.fits, geometry.spectrum.collapse),
        *((baseline.name, baseline.fits, baseline.collapse) for baseline in study.baselines),
    ]
    return SummaryTable(
        f"Beside noise, at K = {geometry.k:,}",
        ("logits", Numeric("alpha"), Numeric("R²"), Numeric("collapse")),
        [
            (name, *_alpha_and_r2(fits, geometry.k), f"{collapse:.3f}")
            for name, fits, collapse in sources
        ],
        "Collapse is 1 if every context gives the same normalised curve. "
        "Noise can fit and collapse as well as a model does. What training changes is alpha.",
    )


def file_table(study: Study) -> SummaryTable:
    geometry = study.geometry
    rows = [
        (f"{file.contexts:,}", *_alpha_and_r2(file.fits, geometry.k), file.name)
        for file in geometry.files
    ]
    if geometry.across_files:
        rows.append(("", *_alpha_and_r2(geometry.across_files, geometry.k), "(across the texts)"))
    return SummaryTable(
        f"Each text, at K = {geometry.k:,}",
        (Numeric("contexts"), Numeric("alpha"), Numeric("R²"), "text"),
        rows,
    )


def correlation_table(study: Study) -> SummaryTable:
    def row(correlations: AlphaCorrelations, name: str) -> list[str]:
        return [*("-" if r is None else f"{r:+.2f}" for r in vars(correlations).values()), name]

    geometry = study.geometry
    each = [row(file.correlations, file.name) for file in geometry.files]
    return SummaryTable(
        f"Pearson's r of alpha, at K = {geometry.k:,}, with",
        (Numeric("entropy"), Numeric("NLL"), Numeric("log rank"), Numeric("probability"), "text"),
        [row(geometry.correlations, "(all)"), *each] if len(each) > 1 else each,
        "NLL, rank and probability are the true next token's.",
    )


def _training(study: Study) -> SummaryTable:
    k = study.geometry.k
    return SummaryTable(
        f"Training, at K = {k:,}",
        (Numeric("step"), Numeric("alpha"), Numeric("R²"), Numeric("collapse"), "checkpoint"),
        [
            (
                "-" if stage.step is None else f"{stage.step:,}",
                *_alpha_and_r2(stage.fits, k),
                f"{stage.spectrum.collapse:.3f}",
                stage.name,
            )
            for stage in study.training
        ],
    )


def _vectors(study: Study) -> SummaryTable:
    shares = study.usage.variance_shares if study.usage else np.zeros(0)
    return SummaryTable(
        "Vectors that carry most of the logits' variance",
        (Numeric("vector"), Numeric("share")),
        [(str(i), f"{shares[i]:.2%}") for i in np.argsort(-shares)[:_LEADING_VECTORS]],
        f"All {counted(len(shares), 'vector')} carry {shares.sum():.1%}.",
    )


def _alpha_and_r2(fits: Sequence[LineFit], k: int) -> tuple[str, str]:
    return _alpha(at_k(fits, k)), _r2(at_k(fits, k))


def _alpha(line: LineFit) -> str:
    return f"{line.alpha:.3f} ± {line.alpha_std:.3f}"


def _r2(line: LineFit) -> str:
    return f"{line.r2:.3f} ± {line.r2_std:.3f}"
