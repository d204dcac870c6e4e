"""Find the tokens whose own text encodes to something else."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tokenizers import Tokenizer

from lmhead_tui.vocabulary.spelling import Spelling, steps_of
from lmhead_tui.vocabulary.unreachable_prefilter import not_cleared

_BATCH = 4096
_ANCHORED_BRANCH = r"(?:(?:\\A|\^)[^|]*|[^|]*(?:\\[zZ]|(?<!\\)\$))"
_ANCHORED = re.compile(rf"{_ANCHORED_BRANCH}(?:\|{_ANCHORED_BRANCH})*")


def find_unreachable(encoder: Tokenizer, spelling: Spelling, texts: Mapping[int, str]) -> list[int]:
    """The ids in `texts` that come out neither at the start of a text nor inside one."""
    added = encoder.get_added_tokens_decoder()
    parts = {
        token_id
        for token_id in (texts if spelling.continuation or spelling.word_end else ())
        if token_id not in added and spelling.is_word_part(encoder.id_to_token(token_id) or "")
    }
    missed = {i: text for i, text in texts.items() if i not in parts} if parts else texts
    for variant in filter(None, (_inside_a_text(encoder), encoder)):
        missed = {i: texts[i] for i in _not_encoded_alone(variant, not_cleared(variant, missed))}
    return [*missed, *(i for i in parts if not _survives_in_a_word(encoder, spelling, texts[i]))]


def _not_encoded_alone(encoder: Tokenizer, texts: Mapping[int, str]) -> Iterator[int]:
    remaining = iter(texts)
    while ids := list(islice(remaining, _BATCH)):
        encoded = _encode(encoder, [texts[token_id] for token_id in ids])
        yield from (i for i, result in zip(ids, encoded, strict=True) if result != [i])


def _encode(encoder: Tokenizer, texts: list[str]) -> list[list[int]]:
    try:
        return [each.ids for each in encoder.encode_batch_fast(texts, add_special_tokens=False)]
    except Exception:  # noqa: BLE001  A text needs an unknown token, and the model has none.
        return [_encode(encoder, [text])[0] for text in texts] if len(texts) > 1 else [[]]


def _survives_in_a_word(encoder: Tokenizer, spelling: Spelling, text: str) -> bool:
    """Whether a word can hold this part: it is not changed, and a continuation not split off."""
    word = text * 2 if spelling.continuation else text
    if encoder.normalizer and encoder.normalizer.normalize_str(word) != word:
        return False
    return not encoder.pre_tokenizer or len(encoder.pre_tokenizer.pre_tokenize_str(word)) == 1


def _inside_a_text(encoder: Tokenizer) -> Tokenizer | None:
    """The encoder without the space that it adds or strips at a text's edges, if it does."""
    normalizers = list(steps_of(encoder.normalizer))
    splitters = list(steps_of(encoder.pre_tokenizer))
    # Before Metaspace, WhitespaceSplit only drops the spaces that the former puts back.
    redundant = ["WhitespaceSplit"] if any(s["type"] == "Metaspace" for s in splitters) else []
    kept_normalizers = [step for step in normalizers if not _acts_on_edges(step)]
    kept_splitters = [_without_prefix(step) for step in splitters if step["type"] not in redundant]
    if (kept_normalizers, kept_splitters) == (normalizers, splitters):
        return None
    settings = {
        "normalizer": {"type": "Sequence", "normalizers": kept_normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": kept_splitters},
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }
    inside = Tokenizer.from_str(json.dumps(settings))
    inside.model = encoder.model  # Shared, not copied.
    inside.add_tokens([token for _, token in sorted(encoder.get_added_tokens_decoder().items())])
    return inside


def _acts_on_edges(step: dict[str, Any]) -> bool:
    """Whether a normaliser only changes a text's start or end, as an anchored Replace does."""
    pattern = step.get("pattern", {}).get("Regex", "")
    return step["type"] in ("Prepend", "Strip") or bool(_ANCHORED.fullmatch(pattern))


def _without_prefix(step: dict[str, Any]) -> dict[str, Any]:
    if step["type"] == "Metaspace":
        return step | {"prepend_scheme": "never"}
    return step | {"add_prefix_space": False} if step["type"] == "ByteLevel" else step
