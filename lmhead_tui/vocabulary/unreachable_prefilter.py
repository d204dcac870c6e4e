"""Clear most tokens as reachable, at a fraction of the cost of encoding them.

Encoding spends its time tracking offsets. Asking each stage in turn whether it leaves a token
whole needs none. A token that is not cleared here is encoded in earnest.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from tokenizers import Regex, Tokenizer, decoders

from lmhead_tui.vocabulary.spelling import GPT_2_WORDS, byte_level_piece, steps_of

_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_MATCH = "\U0010ffff"
_MARKED_AT_ONCE = 32
_DROPPED = ""
"""The stand-in for a text that a stage may have cut. No later stage makes a token of it."""


def not_cleared(encoder: Tokenizer, texts: Mapping[int, str]) -> Mapping[int, str]:
    """The part of `texts` that may be unreachable: all of it, unless every stage is a known one."""
    added = [token.content for token in encoder.get_added_tokens_decoder().values()]
    words = _normalised(encoder.normalizer, added, list(texts.values()))
    for step in steps_of(encoder.pre_tokenizer):
        if not (words := _after(step, words)):
            return texts
    try:
        return {
            token_id: texts[token_id]
            for token_id, tokens in zip(texts, map(encoder.model.tokenize, words), strict=True)
            if len(tokens) != 1 or tokens[0].id != token_id
        }
    except Exception:  # noqa: BLE001  A text needs an unknown token, and the model has none.
        return texts


def _normalised(normalizer: Any, added: list[str], words: list[str]) -> list[str]:
    """An added token is cut out of any text that holds it, before or after it is normalised."""
    contents = [_MATCH, *added, *map(normalizer.normalize_str if normalizer else str, added)]
    # Their openings keep the pattern short when there are thousands of reserved tokens.
    holds_added = re.compile("|".join({re.escape(text[:4]) for text in contents})).search
    words = [_DROPPED if holds_added(word) else word for word in words]
    match list(steps_of(normalizer)):
        case []:
            return words
        case [{"type": form}] if form in _NORMAL_FORMS:  # Python's check is far quicker.
            return [word if unicodedata.is_normalized(form, word) else _DROPPED for word in words]
    changed = (word and normalizer.normalize_str(word) for word in words)
    return [_DROPPED if holds_added(word) else word for word in changed]


def _after(step: dict[str, Any], words: list[str]) -> list[str]:
    """What a pre-tokenizer makes of each word that it leaves whole. Empty if it is not known."""
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            whole = uncut_by(GPT_2_WORDS, words) if step["use_regex"] else words
            return list(map(byte_level_piece, whole))
        case {"type": "Metaspace", "prepend_scheme": "never", "replacement": mark}:
            marked = (word.replace(" ", mark) for word in words)
            return [_DROPPED if mark in word[1:] else word for word in marked]
        case {"type": "Digits"}:
            return uncut_by(r"\p{N}" if step["individual_digits"] else r"\p{N}+", words)
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            return uncut_by(pattern, words)
        case {"type": "Split", "pattern": {"String": cut}, "invert": False}:
            return [_DROPPED if cut in word else word for word in words]
    return []


def uncut_by(pattern: str, words: list[str]) -> list[str]:
    """Each word that is one match or holds none, and an empty string for each other."""
    # A decoder runs the encoder's own regex engine on plain strings.
    mark = decoders.Replace(Regex(pattern), _MATCH).decode
    uncut = []
    for start in range(0, len(words), _MARKED_AT_ONCE):
        run = words[start : start + _MARKED_AT_ONCE]
        # Each word gives at least one character, so n marks are n whole words.
        if not all(run) or mark(run) not in (_MATCH * len(run), "".join(run)):
            run = [word if mark([word]) in (_MATCH, word) else _DROPPED for word in run]
        uncut += run
    return uncut
