"""Answer prompts with a model that is loaded here, in batches that share the prefix's cache."""

import copy
import inspect
import sys
from contextlib import suppress
from typing import Any

import torch
from transformers import PreTrainedModel

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.loading import quietly
from lmhead_tui.inference.repeats import Probabilities
from lmhead_tui.inference.verification.prompts import Ids, Prompt

# Positions times parameters: about a second of a CPU, so that a run is quick to cancel.
_CPU_BATCH_WORK = 5e10
_CPU_POSITIONS = range(64, 513)
_GPU_POSITIONS = 4096


class LocalRunner:
    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._caches: dict[Prompt, Any] = {}
        # A model's own code may still use the name that transformers has dropped.
        old = "past_key_values"
        self._cache_name = old if old in inspect.signature(model.forward).parameters else "cache"
        settings = model.config.get_text_config()
        self.context: int = getattr(settings, "max_position_embeddings", None) or sys.maxsize
        self._positions = _GPU_POSITIONS
        if model.device.type == "cpu":
            affordable = int(_CPU_BATCH_WORK / model.num_parameters())
            self._positions = min(max(affordable, _CPU_POSITIONS[0]), _CPU_POSITIONS[-1])
        if head := model.get_output_embeddings():
            # Unlike `logits_to_keep`, this needs nothing of a model's own code.
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0][..., -1:, :], *inputs[1:]))
        outputs = self._run(torch.zeros(1, 1, dtype=torch.long)).logits.shape[-1]
        embedding: Any = model.get_input_embeddings()
        self.readable: int = min(outputs, len(embedding.weight))

    def ask(self, prompt: Prompt, ids: Ids) -> Probabilities:
        while True:
            count = len(ids)
            try:
                if prompt not in self._caches:
                    self._caches[prompt] = self._checked_cache(prompt, ids[:2])
                cache = self._caches[prompt]
                length = len(prompt) if cache is None else len(prompt.suffix)
                count = min(count, max(1, self._positions // length))
                batch = torch.from_numpy(ids[:count])
                logs = self._log_probabilities(prompt, ids[:count], cache)
                return logs[torch.arange(count), batch].exp().cpu().numpy()
            except torch.OutOfMemoryError as error:
                if count == 1 or self._positions == 1:
                    raise LmheadError(
                        "The GPU holds the model, but has no room left to run it. Free some of "
                        "its memory, or choose another --device."
                    ) from error
                self._positions //= 2

    def _checked_cache(self, prompt: Prompt, ids: Ids) -> Any:
        """The prefix's cache, or None where going on from it would give another answer.

        Some recurrent models keep no cache that can be copied, or go on from it only by one token.
        """
        if not prompt.prefix:
            return None
        whole = self._log_probabilities(prompt, ids, None).exp()
        # Rounding, in half precision, moves a few percent of the probability.
        tolerance = 1e-2 if self._model.dtype == torch.float32 else 0.2
        with suppress(AttributeError, TypeError, ValueError, IndexError, RuntimeError):
            cache = self._run(torch.tensor([prompt.prefix]), use_cache=True).cache
            continued = self._log_probabilities(prompt, ids, cache).exp()
            if (whole - continued).abs().sum(-1).max() < tolerance:
                return cache
        return None

    @torch.inference_mode()
    def _log_probabilities(self, prompt: Prompt, ids: Ids, cache: Any) -> torch.Tensor:
        """(n, V) of the token that comes next."""
        inputs = torch.from_numpy(prompt.suffixes(ids))
        if cache is None:
            prefixes = torch.tensor(prompt.prefix, dtype=torch.long).expand(len(ids), -1)
            output = self._run(torch.cat([prefixes, inputs], dim=1))
        else:
            cache = copy.deepcopy(cache)
            cache.reorder_cache(torch.zeros(len(ids), dtype=torch.long))
            output = self._run(inputs, use_cache=True, **{self._cache_name: cache})
        return torch.log_softmax(output.logits[:, -1].float(), dim=-1)

    @torch.inference_mode()
    def _run(self, inputs: torch.Tensor, use_cache: bool = False, **options: Any) -> Any:
        with quietly():
            return self._model(inputs.to(self._model.device), use_cache=use_cache, **options)
