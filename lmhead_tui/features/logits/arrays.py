"""The fits and the tail reconstruction, for logits that the caller holds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.laws import Floats, fit_log_linear, fit_power_law
from lmhead_tui.features.logits.sampling_plan import PAPER_K, SamplingPlan, checked_k

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class LogitFit:
    """z(r) = mu - alpha ln r, and its rival z(r) = a + b r^-c. One value for each context."""

    mu: Floats
    alpha: Floats
    r2: Floats
    rmse: Floats
    power_a: Floats
    power_b: Floats
    power_c: Floats
    power_r2: Floats
    power_rmse: Floats


@dataclass(frozen=True, eq=False)
class Reconstruction:
    probabilities: Floats
    """(..., V) the rebuilt distribution, by rank and not by token."""
    mu: Floats
    alpha: Floats
    kl: Floats
    """KL(true ‖ rebuilt), in nats."""
    js: Floats
    tv: Floats


def fit_logits(logits: object, k: int = PAPER_K, *, temperature: float = 1.0) -> LogitFit:
    """Fit both laws to the top `k` of (..., V) logits: an array or a tensor, in any order."""
    ranked, shape = _ranked(logits, k, temperature)
    top = ranked[:, :k].numpy()
    return LogitFit(*(one.reshape(shape) for one in (*fit_log_linear(top), *fit_power_law(top))))


def reconstruct_tail(
    logits: object, k: int = PAPER_K, *, temperature: float = 1.0
) -> Reconstruction:
    """Keep the top `k` of (..., V) logits, put their fitted line for the rest, and compare."""
    from lmhead_tui.features.logits.tail import Bins, Ranked, divergences

    ranked, shape = _ranked(logits, k, temperature)
    line = fit_log_linear(ranked[:, :k].numpy())
    rebuilt = Bins(ranked, k, width=1).rebuild(ranked, k, line.mu, line.alpha)
    figures = (line.mu, line.alpha, *divergences(Ranked(ranked), rebuilt).numpy())
    probabilities = rebuilt.logs.exp().numpy().reshape(*shape, ranked.shape[1])
    return Reconstruction(probabilities, *(one.reshape(shape) for one in figures))


def _ranked(logits: object, k: int, temperature: float) -> tuple["torch.Tensor", tuple[int, ...]]:
    """Return the logits as sorted (n, V) float64 rows, and their original leading shape."""
    import torch

    from lmhead_tui.features.logits.tail import sort_descending

    if isinstance(logits, torch.Tensor):
        logits = logits.detach().cpu().double().numpy()
    try:
        values = np.atleast_1d(np.asarray(logits, np.float64))
    except (TypeError, ValueError):
        raise LmheadError("The logits must be an array or a tensor of numbers.") from None
    *shape, vocab_size = values.shape
    checked_k(k, vocab_size)
    scaled = values.reshape(-1, vocab_size) / SamplingPlan(temperature=temperature).temperature
    ranked = sort_descending(torch.from_numpy(scaled))
    if ranked.isnan().any() or not ranked[:, :k].isfinite().all():
        raise LmheadError(
            f"The logits hold NaN, or the top {k:,} are not all finite. Only logits past rank K "
            "may be masked with -inf."
        )
    # A masked logit has no probability, and 0 times a finite logarithm is 0.
    return ranked.clamp_(min=torch.finfo(torch.float32).min), tuple(shape)
