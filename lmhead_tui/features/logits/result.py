"""What a run over text comes to. Each field is a key of the JSON. Free of torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar


@dataclass(frozen=True)
class LineFit:
    """z(r) = mu - alpha ln r over the top k: means, and standard deviations about them."""

    k: int
    mu: float
    alpha: float
    r2: float
    rmse: float
    mu_std: float
    alpha_std: float
    r2_std: float
    rmse_std: float


@dataclass(frozen=True)
class MeanFit(LineFit):
    """A mean fit, with the error of a tail rebuilt from it, and the rival z(r) = a + b r^-c."""

    kl: float
    js: float
    tv: float
    power_c: float
    power_r2: float
    power_rmse: float


@dataclass(frozen=True)
class AlphaCorrelations:
    """Pearson's r with alpha, over contexts. None where either does not vary."""

    entropy: float | None
    nll: float | None
    log_rank: float | None
    probability: float | None


@dataclass(frozen=True)
class LogitFileSummary:
    name: str
    contexts: int
    fits: list[MeanFit]
    correlations: AlphaCorrelations


@dataclass(frozen=True)
class NormalisedSpectrum:
    """Each context's top k logits at mean 0 and variance 1, over contexts, at some ranks."""

    ranks: list[int]
    mean: list[float]
    std: list[float]
    collapse: float
    """The share of the spectra's variance that their mean carries: 1 if all are one curve."""


@dataclass(frozen=True)
class LogitBaseline:
    name: str
    fits: Sequence[LineFit]
    collapse: float


@dataclass(frozen=True)
class AlphaHistogram:
    edges: list[float]
    counts: list[int]


@dataclass(frozen=True)
class Geometry:
    random_init: bool
    context_length: int
    stride: int
    temperature: float
    k: int
    """The medians, correlations, spectrum and histogram are measured at this K."""
    contexts: int
    fits: list[MeanFit]
    alpha_median: float
    r2_median: float
    files: list[LogitFileSummary]
    across_files: list[LineFit]
    """The mean and spread of the files' means. Empty for one file."""
    baselines: list[LogitBaseline]
    correlations: AlphaCorrelations
    spectrum: NormalisedSpectrum
    alpha_histogram: AlphaHistogram

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Self:
        """Rebuild a geometry from the JSON of its `asdict`."""

        def measured(of: Mapping[str, Any]) -> dict[str, Any]:
            fits = [MeanFit(**fit) for fit in of["fits"]]
            return {**of, "fits": fits, "correlations": AlphaCorrelations(**of["correlations"])}

        nested: dict[str, Any] = {
            "files": [LogitFileSummary(**measured(file)) for file in facts["files"]],
            "across_files": [LineFit(**line) for line in facts["across_files"]],
            "baselines": [
                LogitBaseline(
                    one["name"], [LineFit(**line) for line in one["fits"]], one["collapse"]
                )
                for one in facts["baselines"]
            ],
            "spectrum": NormalisedSpectrum(**facts["spectrum"]),
            "alpha_histogram": AlphaHistogram(**facts["alpha_histogram"]),
        }
        return cls(**measured(facts) | nested)


@dataclass(frozen=True)
class TrainingCheckpoint:
    """One checkpoint of a training run."""

    name: str
    step: int | None
    fits: list[MeanFit]
    spectrum: NormalisedSpectrum


AnyFit = TypeVar("AnyFit", bound=LineFit)


def at_k(fits: Sequence[AnyFit], k: int) -> AnyFit:
    return next(fit for fit in fits if fit.k == k)
