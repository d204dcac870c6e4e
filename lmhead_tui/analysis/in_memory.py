"""A head and a tokenizer that are already in memory."""

from functools import cache, partial

import torch

from lmhead_tui.analysis.origin import MemoryOrigin
from lmhead_tui.checkpoint.chat.settings import ChatSettings
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.facts import HeadFacts
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.checkpoint.stored import check_shape, fingerprint
from lmhead_tui.checkpoint.tokenizer.loading import from_memory
from lmhead_tui.errors import LmheadError


def memory_origin(name: str, head: object, tokenizer: object) -> MemoryOrigin:
    try:
        matrix = torch.as_tensor(head)
    except (TypeError, ValueError, RuntimeError) as error:
        raise LmheadError(f"The head must be a tensor, not a {type(head).__name__}.") from error
    if matrix.ndim != 2 or not matrix.is_floating_point() or matrix.is_meta:
        raise LmheadError(
            "The head must be a floating-point matrix with a row for each token, not "
            f"{matrix.dtype} of shape {list(matrix.shape)} on {matrix.device}."
        )
    check_shape(*matrix.shape)
    rows = TensorRows(matrix)
    dtype = str(matrix.dtype).removeprefix("torch.")
    facts = HeadFacts("head", "memory", "It was given as a tensor.", False, dtype)
    opened = Head(rows, facts, cache(partial(fingerprint, rows)), lambda progress: None)
    return MemoryOrigin(name, opened, from_memory(tokenizer), _chat_settings(tokenizer))


def _chat_settings(tokenizer: object) -> ChatSettings:
    """Only transformers' tokenizers know their eos token and templates."""
    eos, held = (getattr(tokenizer, name, None) for name in ("eos_token", "chat_template"))
    named = {"eos_token": str(eos)} if eos else {}
    sources = held.values() if isinstance(held, dict) else [held]
    templates = [
        ChatTemplate(one, "the tokenizer", named) for one in sources if isinstance(one, str)
    ]
    return ChatSettings(tuple(templates), named)
