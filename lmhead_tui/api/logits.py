"""The second paper's fits, for logits that the caller holds."""

from lmhead_tui.api.calls import public
from lmhead_tui.features.logits import arrays
from lmhead_tui.features.logits.arrays import LogitFit, Reconstruction
from lmhead_tui.features.logits.protocol import PAPER_K


@public
def fit_logits(logits: object, k: int = PAPER_K, *, temperature: float = 1.0) -> LogitFit:
    """Fits both laws to the top `k` of (..., V) logits: an array or a tensor, in any order."""
    return arrays.fit_logits(logits, k, temperature=temperature)


@public
def reconstruct_tail(
    logits: object, k: int = PAPER_K, *, temperature: float = 1.0
) -> Reconstruction:
    """Keeps the top `k` of (..., V) logits, puts their fitted line for the rest, and compares."""
    return arrays.reconstruct_tail(logits, k, temperature=temperature)
