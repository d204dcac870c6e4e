"""Baselines: the same fit, on logits that are independent draws from one distribution."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from lmhead_tui.features.logits.laws import Floats, fit_log_linear, normalise
from lmhead_tui.features.logits.result import LineFit, LogitBaseline
from lmhead_tui.features.logits.sampling_plan import Cutoffs

_SEED = 0
_DRAWS = 400
# Each takes the probability of exceeding a value, and gives that value.
_DISTRIBUTIONS: dict[str, Callable[[Floats], Floats]] = {
    "uniform": lambda above: 1 - above,
    "gaussian": lambda above: -ndtri(above),
    "exponential": lambda above: -np.log(above),
    "lognormal": lambda above: np.exp(-ndtri(above)),
}


def noise_baselines(vocab_size: int, cutoffs: Cutoffs, temperature: float) -> list[LogitBaseline]:
    above = _least_uniforms(vocab_size, cutoffs.ks[-1])
    baselines = []
    for name, quantile in _DISTRIBUTIONS.items():
        top = quantile(above) / temperature
        lines = [mean_line(k, np.stack(fit_log_linear(top[:, :k]), 1)) for k in cutoffs.ks]
        baselines.append(
            LogitBaseline(name, lines, collapse(normalise(top[:, : cutoffs.k]).mean(0)))
        )
    return baselines


def mean_line(k: int, lines: Floats) -> LineFit:
    """Average two or more rows of mu, alpha, R² and RMSE."""
    return LineFit(k, *lines.mean(0).tolist(), *lines.std(0, ddof=1).tolist())


def collapse(mean_spectrum: Floats) -> float:
    """The share of their variance that spectra have in common. Each has variance 1."""
    return float((mean_spectrum**2).mean())


def _least_uniforms(count: int, k: int) -> Floats:
    """(draws, k): the least k of `count` uniform values, ascending, without drawing the rest.

    Sorted uniforms are the partial sums of count + 1 exponentials, over their total.
    """
    random = np.random.default_rng(_SEED)
    sums = random.standard_exponential((_DRAWS, k)).cumsum(1)
    return sums / (sums[:, -1:] + random.standard_gamma(count + 1 - k, (_DRAWS, 1)))
