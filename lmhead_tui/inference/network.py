"""A transformers model, which one job at a time may run."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import Cache

from lmhead_tui.inference.quiet import quietly

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
# Jobs share a loaded model, and hook its head while they run it.
_locks: WeakKeyDictionary[torch.nn.Module, RLock] = WeakKeyDictionary()


class Network:
    def __init__(self, model: Any) -> None:
        # PEFT puts an adapter's layers inside the model that it wraps.
        self.model = model.get_base_model() if hasattr(model, "get_base_model") else model
        self.device: torch.device = self.model.device
        settings = self.model.config.get_text_config()
        limits = (getattr(settings, key, None) for key in _CONTEXT_KEYS)
        self.context = next(
            (one for one in limits if isinstance(one, int) and one > 0), sys.maxsize
        )
        self._lock = _locks.setdefault(self.model, RLock())

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the model, in eval mode and without gradients. Every use of `model` needs this."""
        with self._lock, quietly():
            training = [module for module in self.model.modules() if module.training]
            try:
                for module in training:
                    module.training = False
                yield
            finally:
                for module in training:
                    module.training = True

    def logits(self, ids: torch.Tensor, wanted: torch.Tensor, **options: Any) -> torch.Tensor:
        """Give (len(wanted), V) logits, at the `wanted` places of the flattened (n, length) ids."""
        return self._forward(ids, wanted, {"use_cache": False, **options})[0]

    def step(
        self, ids: torch.Tensor, cache: dict[str, Cache]
    ) -> tuple[torch.Tensor, dict[str, Cache]]:
        """Give the (n, V) logits after (n, length) ids that follow the `cache`, and the new cache.

        A cache is held under the name of the argument that takes it, which differs between
        architectures. It is empty at the start, and stays so for a model that keeps none.
        """
        ends = torch.arange(1, len(ids) + 1, device=self.device) * ids.shape[1] - 1
        logits, output = self._forward(ids, ends, {"use_cache": True, **cache})
        return logits, {name: one for name, one in output.items() if isinstance(one, Cache)}

    def cache_after(self, ids: torch.Tensor) -> tuple[str, Cache]:
        """Give the cache after (n, length) ids, and the name of the argument that takes it."""
        for name, cache in self.step(ids, {})[1].items():
            return name, cache
        raise TypeError("The model keeps no cache.")

    def _forward(
        self, ids: torch.Tensor, wanted: torch.Tensor, options: dict[str, Any]
    ) -> tuple[torch.Tensor, Any]:
        selected = False

        def select(values: torch.Tensor) -> torch.Tensor:
            return values.flatten(0, -2)[wanted.to(values.device)]

        def before_head(_: object, given: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            nonlocal selected
            selected = True
            return (select(given[0])[None], *given[1:])

        with ExitStack() as stack:
            if head := self.model.get_output_embeddings():
                # Unlike `logits_to_keep`, this needs nothing of a model's own code.
                stack.enter_context(head.register_forward_pre_hook(before_head))
            output = self.model(ids.to(self.device), return_dict=True, **options)
        return (output.logits[0] if selected else select(output.logits)).float(), output
