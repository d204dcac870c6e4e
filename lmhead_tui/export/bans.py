"""Flagged tokens as the arguments or request body that keep a program from generating them."""

import json
from collections.abc import Callable, Sequence

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.source import source_of
from lmhead_tui.features.importing.suppressed import label_own, own_suppress_tokens
from lmhead_tui.features.trial.words import affected_sentences
from lmhead_tui.wording import counted, some_ids

BanWriter = Callable[[AuditState, Sequence[int]], str]
VLLM_MOST = 1024
"""This is MAX_NUM_LOGIT_BIAS_TOKENS in vLLM's GPU sampler."""


def for_transformers(model: AuditState, ids: Sequence[int]) -> str:
    """Write `suppress_tokens`. It replaces the model's own list, so it includes that list."""
    own = sorted({*own_suppress_tokens(model)} - {*ids})
    # `generate` refuses keys that it does not know. This one it takes as free text, and ignores.
    label = f"any. {source_of(model)}" + (f". {label_own(own)}" if own else "")
    return (
        json.dumps({"suppress_tokens": sorted([*ids, *own]), "transformers_version": label}) + "\n"
    )


def for_llama_cpp(model: AuditState, ids: Sequence[int]) -> str:
    return _request(model, [[token_id, False] for token_id in ids])


def for_vllm(model: AuditState, ids: Sequence[int]) -> str:
    return _request(model, dict.fromkeys(ids, -100))


def risks(model: AuditState, ids: Sequence[int], reveal: bool) -> list[str]:
    """Say what else banning these would break. Stop tokens and markers have their own warning."""
    vocabulary = model.vocabulary
    kinds = {key: vocabulary.kind_of(key) for key in ids if key not in model.markers}
    special = [key for key, kind in kinds.items() if kind == "special"]
    pieces = [
        key
        for key, kind in kinds.items()
        if kind == "byte" or (kind != "special" and len(vocabulary.bytes_of(key)) == 1)
    ]
    warnings = [
        f"This bans {counted(len(group), noun)} ({some_ids(group)}). {harm}"
        for group, noun, harm in (
            (special, "special token", "Check that your chat format and tools do not use them."),
            (pieces, "byte token", "Other words and characters are spelled with those bytes."),
        )
        if group
    ]
    return warnings + affected_sentences(model, ids, reveal)


def _request(model: AuditState, logit_bias: object) -> str:
    """Write a request body. Both servers ignore the extra field that names its source."""
    return json.dumps({"logit_bias": logit_bias, "lmhead": str(source_of(model))}) + "\n"
