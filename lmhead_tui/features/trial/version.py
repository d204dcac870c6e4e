"""A model as it is before a change, or after it."""

from collections.abc import Collection, Iterator, Sequence

import torch

from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.inference.runner import Ids, Reply


class Version:
    """A model that never writes a `banned` token, and records how likely a `watched` one gets."""

    def __init__(
        self, runner: LocalRunner, banned: Collection[int] = (), watched: Collection[int] = ()
    ) -> None:
        self.runner = runner
        self._banned, self._watched = (
            [token_id for token_id in ids if token_id < runner.logit_count]
            for ids in (banned, watched)
        )
        self.peak = torch.tensor(0.0)
        """The highest probability of a watched token in any prediction so far."""

    def can_read(self, ids: Ids) -> bool:
        """Say whether the model has a row for each id, and room for them all."""
        return 0 < len(ids) <= self.runner.context and max(ids) < self.runner.rows

    def predictions(
        self, sequences: Sequence[Ids], counts: Sequence[int]
    ) -> Iterator[tuple[int, torch.Tensor]]:
        """Yield each sequence's place, with the (count, V) logits after its last `count` tokens."""
        banned, watched = (
            torch.tensor(ids, dtype=torch.long) for ids in (self._banned, self._watched)
        )
        for place, logits in self.runner.logits(sequences, counts) if sequences else ():
            if self._banned:
                logits = logits.index_fill(1, banned.to(logits.device), -torch.inf)
            if self._watched:
                highest = logits[:, watched].amax(1) - logits.logsumexp(1)
                self.peak = torch.maximum(self.peak, highest.max().exp().cpu())
            yield place, logits

    def generate(self, prompts: Sequence[Ids], most: int) -> list[Reply]:
        """Continue each prompt greedily for at most `most` tokens."""
        return self.runner.generate(prompts, most, self._banned) if prompts else []
