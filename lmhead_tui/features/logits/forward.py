"""Run the model over windows, and take the logits of their last positions."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from transformers import PreTrainedModel

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.windows import Window
from lmhead_tui.inference.loading import quietly

# (Tokens, logits) of one pass. A CPU gains nothing from more, and would be slow to cancel.
_MOST_AT_ONCE = {"cpu": (512, 1 << 24), "cuda": (8192, 1 << 25)}


class Forward:
    def __init__(self, model: PreTrainedModel, leading: Sequence[int], vocab_size: int) -> None:
        """`leading` goes before every window. `vocab_size` is the analysed head's."""
        self._model, self._leading, self._vocab_size = model, list(leading), vocab_size
        self._can_skip = "logits_to_keep" in inspect.signature(model.forward).parameters
        self.device = model.device

    def batches(
        self, windows: Iterable[Window], length: int, stride: int
    ) -> Iterator[list[Window]]:
        tokens, logits = _MOST_AT_ONCE[self.device.type]
        computed = self._vocab_size * (stride if self._can_skip else length)
        size, remaining = max(min(tokens // length, logits // computed), 1), iter(windows)
        while batch := list(islice(remaining, size)):
            yield batch

    def logits(self, windows: Sequence[Window]) -> torch.Tensor:
        """(n, V) in float32, a row for each context, of windows that are of one length."""
        ids = np.stack([np.r_[self._leading, one.tokens[:-1, 0]] for one in windows])
        inputs = torch.from_numpy(ids).long()
        embedded = len(self._model.get_input_embeddings().get_parameter("weight"))
        highest = max(inputs.max(), *(one.tokens[-1, 0] for one in windows))
        if highest >= min(embedded, self._vocab_size):
            raise LmheadError(
                f"The tokenizer gives token id {highest}, which the model lacks. "
                "Give the model's own tokenizer with --tokenizer."
            )
        skip = {"logits_to_keep": max(one.contexts for one in windows)} if self._can_skip else {}
        with torch.no_grad(), quietly():
            logits = self._model(input_ids=inputs.to(self.device), use_cache=False, **skip).logits
        if logits.shape[-1] != self._vocab_size:
            raise LmheadError(
                f"The model gives {logits.shape[-1]:,} logits, and the analysed head has "
                f"{self._vocab_size:,} rows. Leave out --tensor, and give checkpoints of one model."
            )
        wanted = [rows[-one.contexts :] for rows, one in zip(logits, windows, strict=True)]
        return torch.cat(wanted).float()
