"""The second paper's fits, for logits that the caller holds."""

from lmhead_tui.api.calls import public
from lmhead_tui.features.logits import arrays
from lmhead_tui.features.logits.arrays import LogitFit, Reconstruction
from lmhead_tui.features.logits.sampling_plan import PAPER_K


@public
def fit_logits(logits: object, k: int = PAPER_K, *, temperature: float = 1.0) -> LogitFit:
    """Fit both of the paper's laws to the top `k` logits, after dividing by `temperature`.

    `logits` is a (..., V) array or tensor, which need not be sorted.
    """
    return arrays.fit_logits(logits, k, temperature=temperature)


@public
def reconstruct_tail(
    logits: object, k: int = PAPER_K, *, temperature: float = 1.0
) -> Reconstruction:
    """Keep the top `k` of (..., V) logits, predict the rest by their fit, and give the error."""
    return arrays.reconstruct_tail(logits, k, temperature=temperature)
