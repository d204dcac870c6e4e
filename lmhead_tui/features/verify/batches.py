"""Run many suffixes after one prefix, in the fastest of three ways that a model gets right.

Each way takes (n, length) suffixes, and gives the (n, V) probabilities of the token after each.
"""

import copy
import inspect
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

_ATTENTION_ONLY = (DynamicLayer, DynamicSlidingWindowLayer)


class Batches:
    def __init__(self, model: PreTrainedModel, prefix: tuple[int, ...]) -> None:
        self._model = model
        self._prefix = torch.tensor([prefix], dtype=torch.long)
        self._shortcuts = [Batches.packed, Batches.copied] if prefix else []
        self._checked = 0

    def run(self, suffixes: torch.Tensor, positions: int) -> torch.Tensor:
        """For as many leading suffixes as fit in `positions`."""
        length = suffixes.shape[1]
        batch = suffixes[: max(1, positions // length)]
        while self._shortcuts:
            try:
                probabilities = self._shortcuts[0](self, batch)
                # A window, or a bias by distance, may show only at the far end of a longer batch.
                if len(batch) <= self._checked or self._is_right(batch[-2:], probabilities[-2:]):
                    self._checked = max(self._checked, len(batch))
                    return probabilities
            except torch.OutOfMemoryError:
                raise
            except Exception:  # noqa: BLE001  A model's code may refuse a shortcut with anything.
                pass
            self._shortcuts, self._checked = self._shortcuts[1:], 0
        return self.whole(suffixes[: max(1, positions // (self._prefix.shape[1] + length))])

    def packed(self, suffixes: torch.Tensor) -> torch.Tensor:
        """All in one sequence, masked so that each sees only the prefix and itself.

        The prefix's cache is held once. Copying it for each suffix takes as long as the model.
        """
        if any(type(layer) not in _ATTENTION_ONLY for layer in self._cache.layers):
            raise TypeError("No mask keeps a recurrent state from passing between suffixes.")
        (count, length), start = suffixes.shape, self._prefix.shape[1]
        places = torch.arange(count * length, device=self._model.device)
        owners = places // length
        hidden = (owners[:, None] != owners) | (places[:, None] < places)
        mask = places.new_zeros(len(places), start + len(places), dtype=self._model.dtype)
        mask[:, start:].masked_fill_(hidden, torch.finfo(mask.dtype).min)
        return self._next(
            suffixes.reshape(1, -1),
            count,
            copy.deepcopy(self._cache),
            attention_mask=mask[None, None],
            position_ids=start + places[None] % length,
        )

    def copied(self, suffixes: torch.Tensor) -> torch.Tensor:
        """Each with its own copy of the prefix's cache."""
        cache = copy.deepcopy(self._cache)
        cache.reorder_cache(torch.zeros(len(suffixes), dtype=torch.long))
        return self._next(suffixes, len(suffixes), cache)

    def whole(self, suffixes: torch.Tensor) -> torch.Tensor:
        """Each after the prefix itself, with no cache."""
        inputs = torch.cat([self._prefix.expand(len(suffixes), -1), suffixes], dim=1)
        return self._next(inputs, len(suffixes))

    def _is_right(self, suffixes: torch.Tensor, probabilities: torch.Tensor) -> bool:
        """Some models ignore a mask or positions, and some go on from a cache only by one token."""
        # Rounding, in half precision, moves a few percent of the probability.
        tolerance = 1e-3 if self._model.dtype == torch.float32 else 0.2
        return bool((probabilities - self.whole(suffixes)).abs().sum(-1).max() < tolerance)

    @cached_property
    def _cache(self) -> Any:
        return self._model(self._prefix.to(self._model.device), use_cache=True).cache

    def _next(
        self, inputs: torch.Tensor, count: int, cache: Any = None, **options: Any
    ) -> torch.Tensor:
        def last(states: torch.Tensor) -> torch.Tensor:
            return states.reshape(count, -1, states.shape[-1])[:, -1:]

        if cache is not None:
            # A model's own code may still use the name that transformers has dropped.
            old = "past_key_values" in inspect.signature(self._model.forward).parameters
            options["past_key_values" if old else "cache"] = cache
        with ExitStack() as stack:
            if head := self._model.get_output_embeddings():
                # Unlike `logits_to_keep`, this needs nothing of a model's own code.
                hook = head.register_forward_pre_hook(lambda _, given: (last(given[0]), *given[1:]))
                stack.callback(hook.remove)
            inputs = inputs.to(self._model.device)
            logits = self._model(inputs, use_cache=cache is not None, **options).logits
        return last(logits)[:, 0].float().softmax(-1)
