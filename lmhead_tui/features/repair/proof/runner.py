"""A whole model with its tokenizer, asked things in plain text."""

import copy
import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel
from transformers.cache_utils import DynamicCache, DynamicLayer

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.loading import quietly

_POSITIONS_AT_ONCE = 1024  # Bounds the logits' memory.
_LEAST_FILL, _SHORTEST_SHARED = 0.7, 16


def shared_length(sequences: Sequence[list[int]]) -> int:
    """How many leading ids they all have in common."""
    differing = (at for at, ids in enumerate(zip(*sequences, strict=False)) if len({*ids}) > 1)
    return next(differing, min(map(len, sequences)))


class Runner:
    """It keeps the highest probability that any of the `watched` ids gets, whatever is run."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: Any, watched: Collection[int] = ()
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        embedding: Any = model.get_input_embeddings()
        self.rows: int = len(embedding.weight)
        self._watched = torch.tensor([i for i in watched if i < self.rows], dtype=torch.long)
        self.peak = torch.tensor(0.0)
        settings = model.config.get_text_config()
        self.context = getattr(settings, "max_position_embeddings", None) or _POSITIONS_AT_ONCE
        framed, plain = tokenizer.encode("a"), self.encode("a")
        self.opening: list[int] = framed[: framed.index(plain[0])] if plain else []
        taken = inspect.signature(model.forward).parameters
        self._keeps_logits, self._takes_cache = "logits_to_keep" in taken, "cache" in taken

    def encode(self, text: str) -> list[int]:
        """Without special tokens, or any that the model has no row for."""
        with quietly():
            return [
                i for i in self.tokenizer.encode(text, add_special_tokens=False) if i < self.rows
            ]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    @torch.inference_mode()
    def predictions(
        self, sequences: Sequence[list[int]], counts: Sequence[int]
    ) -> Iterator[tuple[int, torch.Tensor]]:
        """Each one's place, with (count, V) log-probabilities after its last `count` tokens."""
        given = [ids[:-count] for ids, count in zip(sequences, counts, strict=True)]
        shared, cache = self._cached(given[0][: shared_length(given)] if given else [])
        sequences = [ids[shared:] for ids in sequences]
        waiting = sorted(range(len(sequences)), key=lambda place: len(sequences[place]))
        while waiting:
            width = len(sequences[waiting[-1]])
            # A batch pays for its longest sequence, so it takes none that is much shorter.
            alike = sum(len(sequences[at]) > width * _LEAST_FILL for at in waiting)
            size = max(1, min(alike, _POSITIONS_AT_ONCE // (shared + width)))
            batch = [waiting.pop() for _ in range(size)]
            # A causal model never looks at the padding on the right, so it needs no mask.
            ids = torch.tensor([(sequences[at] * width)[:width] for at in batch])
            kept = width - min(len(sequences[at]) - counts[at] for at in batch)
            options: dict[str, Any] = {"logits_to_keep": kept} if self._keeps_logits else {}
            if shared:
                options["cache"] = copy.deepcopy(cache)
                options["cache"].reorder_cache(torch.zeros(size, dtype=torch.long))
            logits = self._run(self.model, ids, use_cache=bool(shared), **options).logits[:, -kept:]
            for at, own in zip(batch, logits, strict=True):
                stop = kept - (width - len(sequences[at]))
                yield (
                    at,
                    self._watching(own[stop - counts[at] : stop].float().log_softmax(-1)).cpu(),
                )

    @torch.inference_mode()
    def generate(self, prompts: Sequence[list[int]], most: int) -> list[tuple[list[int], bool]]:
        """Each prompt's greedy continuation, and whether it reached one of the model's stop ids."""
        stops = self.model.generation_config.eos_token_id
        stops = [stops] if isinstance(stops, int) else list(stops or ())
        prompts = [prompt[-max(1, self.context - most) :] for prompt in prompts]
        width = max(map(len, prompts))
        ids = torch.tensor([prompt[:1] * (width - len(prompt)) + prompt for prompt in prompts])
        mask = torch.arange(width) >= width - torch.tensor(list(map(len, prompts)))[:, None]
        # The checkpoint's own settings might sample, or ban what is being measured.
        plain = GenerationConfig(eos_token_id=stops or None, pad_token_id=prompts[0][0])
        own, self.model.generation_config = self.model.generation_config, plain
        try:
            output = self._run(
                self.model.generate,
                ids,
                attention_mask=mask.long().to(self.model.device),
                max_new_tokens=min(most, self.context - width),
                do_sample=False,
                logits_processor=[lambda _, scores: self._watching(scores.log_softmax(-1))],
            )
        finally:
            self.model.generation_config = own
        replies = output[:, width:].tolist()
        ends = [next((at for at, i in enumerate(reply) if i in stops), None) for reply in replies]
        return [(reply[:end], end is not None) for reply, end in zip(replies, ends, strict=True)]

    def _cached(self, prefix: Sequence[int]) -> tuple[int, Any]:
        """The prefix's length and its cache, or 0 where the model cannot be trusted to use one."""
        if len(prefix) < _SHORTEST_SHARED or not self._takes_cache:
            return 0, None
        options = {"logits_to_keep": 1} if self._keeps_logits else {}
        cache = self._run(self.model, torch.tensor([prefix]), use_cache=True, **options).cache
        is_plain = isinstance(cache, DynamicCache) and {*map(type, cache.layers)} == {DynamicLayer}
        return (len(prefix), cache) if is_plain else (0, None)

    def _watching(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        if len(self._watched):
            watched = log_probabilities[:, self._watched.to(log_probabilities.device)]
            self.peak = torch.maximum(self.peak, watched.max().exp().cpu())
        return log_probabilities

    def _run(self, function: Any, ids: torch.Tensor, **options: Any) -> Any:
        try:
            with quietly():
                return function(ids.to(self.model.device), **options)
        except torch.OutOfMemoryError as error:
            raise LmheadError(
                "The GPU ran out of memory during the proof. Free some, or choose another --device."
            ) from error
