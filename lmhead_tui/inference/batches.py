"""Run many suffixes after one prefix, in the fastest of three ways that a model gets right."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from lmhead_tui.compute.memory import is_out_of_memory
from lmhead_tui.inference.network import Network

_ATTENTION_ONLY = (DynamicLayer, DynamicSlidingWindowLayer)
_LEAST_FILL = 0.7


class Suffix(NamedTuple):
    ids: list[int]
    wanted: int
    """How many of its last positions need logits."""


class Batches:
    """Runs suffixes after a prefix. Each way gives their (sum of `wanted`, V) logits in order."""

    def __init__(self, network: Network, prefix: Sequence[int]) -> None:
        self._network, self.prefix = network, list(prefix)
        self._shortcuts = [Batches._packed, Batches._copied] if prefix else []
        self._checked = np.zeros(2, int)
        """The largest batch and the longest suffix for which the first shortcut was right."""

    def run(self, suffixes: Sequence[Suffix], positions: int) -> tuple[int, torch.Tensor]:
        """Run as many leading suffixes as fit in `positions`, and give their count and logits.

        The suffixes must be sorted, longest first.
        """
        while self._shortcuts:
            shortcut = self._shortcuts[0]
            batch = _fitting(suffixes, positions, 0, padded=shortcut is Batches._copied)
            try:
                logits = shortcut(self, batch)
                # A window, or a bias by distance, may show only at the far end of a larger batch.
                sizes = np.array([sum(len(one.ids) for one in batch), len(batch[0].ids)])
                if all(sizes <= self._checked) or self._is_right(batch, logits):
                    self._checked = np.maximum(self._checked, sizes)
                    return len(batch), logits
            except Exception as error:  # A model's code may refuse a shortcut with anything.
                if is_out_of_memory(error):
                    raise
            self._shortcuts, self._checked = self._shortcuts[1:], np.zeros(2, int)
        batch = _fitting(suffixes, positions, len(self.prefix), padded=True)
        return len(batch), self._whole(batch)

    def _packed(self, batch: Sequence[Suffix]) -> torch.Tensor:
        """Run all the suffixes as one sequence, masked so that each sees the prefix and itself.

        The prefix's cache is held once. Copying it for each suffix takes as long as the model.
        """
        name, cache = self._cache
        if any(type(layer) not in _ATTENTION_ONLY for layer in cache.layers):
            raise TypeError("No mask keeps a recurrent state from passing between suffixes.")
        network, start = self._network, len(self.prefix)
        lengths = torch.tensor([len(one.ids) for one in batch])
        ends, owners = lengths.cumsum(0), torch.repeat_interleave(lengths)
        places = torch.arange(len(owners))
        hidden = (owners[:, None] != owners) | (places[:, None] < places)
        mask = torch.zeros(len(places), start + len(places), dtype=network.model.dtype)
        mask[:, start:].masked_fill_(hidden, torch.finfo(mask.dtype).min)
        return network.logits(
            torch.tensor([[token for one in batch for token in one.ids]]),
            _wanted_places(batch, ends.tolist()),
            attention_mask=mask[None, None].to(network.device),
            position_ids=(start + places - (ends - lengths)[owners])[None].to(network.device),
            use_cache=True,
            **{name: copy.deepcopy(cache)},
        )

    def _copied(self, batch: Sequence[Suffix]) -> torch.Tensor:
        """Run each suffix with its own copy of the prefix's cache."""
        name, cache = copy.deepcopy(self._cache)
        cache.reorder_cache(torch.zeros(len(batch), dtype=torch.long))
        return self._padded(batch, use_cache=True, **{name: cache})

    def _whole(self, batch: Sequence[Suffix]) -> torch.Tensor:
        """Run each suffix after the prefix itself, with no cache."""
        return self._padded([Suffix(self.prefix + one.ids, one.wanted) for one in batch])

    def _padded(self, batch: Sequence[Suffix], **options: Any) -> torch.Tensor:
        # A causal model never looks at the padding on the right, so it needs no mask.
        width = len(batch[0].ids)
        ids = torch.tensor([one.ids + one.ids[-1:] * (width - len(one.ids)) for one in batch])
        ends = [row * width + len(one.ids) for row, one in enumerate(batch)]
        return self._network.logits(ids, _wanted_places(batch, ends), **options)

    def _is_right(self, batch: Sequence[Suffix], logits: torch.Tensor) -> bool:
        """Check a shortcut's logits against a plain run.

        Some models ignore a mask or positions, and some go on from a cache only by one token.
        """
        # Rounding, in half precision, moves a few percent of the probability.
        tolerance = 1e-3 if self._network.model.dtype == torch.float32 else 0.2
        first, last = batch[0], batch[-1]
        found = torch.cat([logits[: first.wanted], logits[-last.wanted :]])
        moved = found.softmax(-1) - self._whole([first, last]).softmax(-1)
        return bool(moved.abs().sum(-1).max() < tolerance)

    @cached_property
    def _cache(self) -> tuple[str, Any]:
        return self._network.cache_after(torch.tensor([self.prefix]))


def _fitting(
    suffixes: Sequence[Suffix], positions: int, prefix: int, padded: bool
) -> Sequence[Suffix]:
    """The leading suffixes that make one batch: at least one."""
    longest, used = prefix + len(suffixes[0].ids), 0
    for count, one in enumerate(suffixes):
        length = prefix + len(one.ids)
        used += longest if padded else length
        # A padded batch pays for its longest sequence, so it takes none that is much shorter.
        if count and (used > positions or (padded and length < longest * _LEAST_FILL)):
            return suffixes[:count]
    return suffixes


def _wanted_places(batch: Sequence[Suffix], ends: Sequence[int]) -> torch.Tensor:
    spans = (range(end - one.wanted, end) for one, end in zip(batch, ends, strict=True))
    return torch.tensor([place for span in spans for place in span])
