"""Run the model over windows, and take the logits of their last positions."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import PreTrainedModel

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.windows import Window, leading_ids
from lmhead_tui.inference.loading import quietly
from lmhead_tui.progress import Progress

# The most (tokens, logits) in a batch. On a CPU, more is no faster and is slow to cancel.
_BATCH_LIMITS = {"cpu": (512, 1 << 24), "cuda": (8192, 1 << 25)}
_POSITION_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")


class Forward:
    def __init__(self, network: PreTrainedModel, leading: Sequence[int], vocab_size: int) -> None:
        """`leading` goes before every window. `vocab_size` is the analysed head's."""
        self.network, self._leading, self._vocab_size = network, list(leading), vocab_size
        self._takes_logits_to_keep = (
            "logits_to_keep" in inspect.signature(network.forward).parameters
        )
        self.device = network.device

    def batches(
        self, windows: Iterable[Window], length: int, stride: int
    ) -> Iterator[list[Window]]:
        tokens, logits = _BATCH_LIMITS[self.device.type]
        computed = self._vocab_size * (stride if self._takes_logits_to_keep else length)
        size, remaining = max(min(tokens // length, logits // computed), 1), iter(windows)
        while batch := list(islice(remaining, size)):
            yield batch

    def logits(self, windows: Sequence[Window]) -> torch.Tensor:
        """(n, V) in float32, a row for each context, of windows that are of one length."""
        ids = np.stack([np.r_[self._leading, one.tokens[:-1, 0]] for one in windows])
        inputs = torch.from_numpy(ids).long()
        embedded = len(self.network.get_input_embeddings().get_parameter("weight"))
        highest = max(inputs.max(), *(one.tokens[-1, 0] for one in windows))
        if highest >= min(embedded, self._vocab_size):
            raise LmheadError(
                f"The tokenizer gives token id {highest}, which the model lacks. "
                "Give the model's own tokenizer with --tokenizer."
            )
        skip = (
            {"logits_to_keep": max(one.contexts for one in windows)}
            if self._takes_logits_to_keep
            else {}
        )
        with torch.no_grad(), quietly():
            logits = self.network(input_ids=inputs.to(self.device), use_cache=False, **skip).logits
        if logits.shape[-1] != self._vocab_size:
            raise LmheadError(
                f"The model gives {logits.shape[-1]:,} logits, and the analysed head has "
                f"{self._vocab_size:,} rows. Leave out --tensor, and give checkpoints of one model."
            )
        wanted = [rows[-one.contexts :] for rows, one in zip(logits, windows, strict=True)]
        return torch.cat(wanted).float()


def text_encoder(origin: Origin, progress: Progress) -> Tokenizer:
    if (encoder := origin.tokenizer(progress).encoder) is None:
        raise LmheadError(
            "This tokenizer's tokens can be listed, but it cannot encode text here. "
            "Give a tokenizer.json with --tokenizer."
        )
    return encoder


def token_limit(origin: Origin, encoder: Tokenizer, progress: Progress) -> int | None:
    """How many tokens of text the model can read at once, if its config says."""
    config = Config(open_source(origin.checkpoint()).json("config.json", progress))
    limits = (config.get(key) for key in _POSITION_KEYS)
    limit = next((one for one in limits if isinstance(one, int) and one > 0), None)
    return limit and limit - len(leading_ids(encoder))


def refuse_non_finite(logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise LmheadError(
            "The model gave logits that are not finite. If it overflowed in half precision, "
            "give --device cpu. Otherwise its weights are damaged, or its training diverged."
        )


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise LmheadError(
            "Memory ran out while the model was running. Give a shorter prompt, a smaller "
            "--context-length or --stride, or another --device."
        ) from error
