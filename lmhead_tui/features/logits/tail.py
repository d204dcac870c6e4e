"""Rebuild a ranked distribution from its top K and the fitted line, and measure the error."""

import numpy as np
import torch

from lmhead_tui.features.logits.laws import Floats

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


class Bins:
    """The first `single` ranks one by one, and the rest `width` at a time.

    Deep in a sorted tail, neighbours differ so little that a divergence over bins of them is the
    divergence over ranks, at a fraction of the work.
    """

    def __init__(self, logits: torch.Tensor, single: int, width: int) -> None:
        """Make bins for rows as long as those of `logits`, on the same device."""
        count = logits.shape[1]
        self._single, self._width = single + (count - single) % width, width
        ranks = torch.arange(1, count + 1, dtype=logits.dtype, device=logits.device)[None]
        widths = self._sums(torch.ones_like(ranks))
        self._log_ranks, self._log_widths = self._sums(ranks.log()) / widths, widths.log()

    def gather(self, true: Ranked) -> Ranked:
        """Sum a distribution over ranks into one over bins."""
        logs = self._sums(true.probabilities).log_()
        logs[:, : self._single] = true.logs[:, : self._single]
        return Ranked(logs)

    def rebuild(self, logits: torch.Tensor, k: int, mu: Floats, alpha: Floats) -> Ranked:
        """The first `k` of the sorted `logits` as they are, and the line in place of the rest."""
        intercepts, slopes = (torch.from_numpy(one).to(logits)[:, None] for one in (mu, alpha))
        rebuilt = torch.addcmul(intercepts + self._log_widths, slopes, self._log_ranks, value=-1)
        rebuilt[:, :k] = logits[:, :k]
        return Ranked(rebuilt)

    def _sums(self, values: torch.Tensor) -> torch.Tensor:
        tail = values[:, self._single :]
        binned = tail.unflatten(1, (tail.shape[1] // self._width, self._width)).sum(2)
        return torch.cat([values[:, : self._single], binned], 1)


def divergences(true: Ranked, rebuilt: Ranked) -> torch.Tensor:
    """(3, n): KL(true ‖ rebuilt) and JS in nats, and the total variation."""
    p, q = true.probabilities, rebuilt.probabilities
    kl = -torch.linalg.vecdot(p, rebuilt.logs) - true.entropy
    middle = torch.lerp(p, q, 0.5)
    js = -middle.log().mul_(middle).sum(1) - (true.entropy + rebuilt.entropy) / 2
    tv = middle.sub_(p).abs_().sum(1)
    return torch.stack([kl, js, tv]).clamp_(min=0)
