"""Rebuild a ranked distribution from its top K and the fitted line, and measure the error."""

from functools import lru_cache

import numpy as np
import torch

from lmhead_tui.inference.logits.laws import Floats

# A smaller probability adds nothing to any sum, and would be a denormal, which is slow.
_LEAST_LOG = -80.0


def sort_descending(logits: torch.Tensor) -> torch.Tensor:
    if logits.device.type == "cpu":  # numpy's vectorised sort is many times faster than torch's.
        negated = (-logits).numpy()
        negated.sort()
        return torch.from_numpy(np.negative(negated, out=negated))
    return logits.sort(descending=True).values


class Ranked:
    """A distribution over ranks, from (n, V) logits that are in rank order."""

    def __init__(self, logits: torch.Tensor) -> None:
        self.logs = logits.log_softmax(1)
        self.probabilities = self.logs.clamp(min=_LEAST_LOG).exp_()
        self.entropy = -torch.linalg.vecdot(self.probabilities, self.logs)


def rebuild(logits: torch.Tensor, k: int, mu: Floats, alpha: Floats) -> Ranked:
    """The first `k` of the sorted `logits` as they are, and the line in place of the rest."""
    intercepts, slopes = (torch.from_numpy(one).to(logits)[:, None] for one in (mu, alpha))
    log_ranks = _log_ranks(logits.shape[1], logits.dtype, logits.device)
    rebuilt = torch.addcmul(intercepts, slopes, log_ranks, value=-1)
    rebuilt[:, :k] = logits[:, :k]
    return Ranked(rebuilt)


def divergences(true: Ranked, rebuilt: Ranked) -> torch.Tensor:
    """(3, n): KL(true ‖ rebuilt) and JS in nats, and the total variation."""
    p, q = true.probabilities, rebuilt.probabilities
    kl = -torch.linalg.vecdot(p, rebuilt.logs) - true.entropy
    middle = torch.lerp(p, q, 0.5)
    js = -middle.log().mul_(middle).sum(1) - (true.entropy + rebuilt.entropy) / 2
    tv = middle.sub_(p).abs_().sum(1)
    return torch.stack([kl, js, tv]).clamp_(min=0)


@lru_cache(1)
def _log_ranks(count: int, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    return torch.arange(1, count + 1, dtype=dtype, device=device).log_()
