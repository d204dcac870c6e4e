"""Clear most of a byte-level BPE's tokens as reachable, at a fraction of the cost of encoding.

Encoding spends its time tracking offsets. Asking each stage in turn whether it leaves a token
whole needs none. A token that is not cleared here is encoded in earnest.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models

from lmhead_tui.vocabulary.spelling import GPT_2_WORDS, byte_level_piece, steps_of

_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_MATCH = "\U0010ffff"


def not_cleared(encoder: Tokenizer, texts: Mapping[int, str]) -> Mapping[int, str]:
    """The part of `texts` that may be unreachable: all of it, unless every stage is a known one."""
    model = encoder.model
    forms = [step["type"] for step in steps_of(encoder.normalizer)]
    splitters = list(steps_of(encoder.pre_tokenizer))
    patterns = [pattern for step in splitters for pattern in _patterns_of(step)]
    added = encoder.get_added_tokens_decoder().values()
    if (
        not isinstance(model, models.BPE)
        or [step["type"] for step in splitters if step["type"] == "ByteLevel"] != ["ByteLevel"]
        or splitters[-1]["type"] != "ByteLevel"
        or None in patterns
        or (model.unk_token is not None and model.token_to_id(model.unk_token) is None)
        or not set(forms).issubset(_NORMAL_FORMS)
    ):
        return texts

    # A decoder runs the encoder's own regex engine on plain strings.
    marking = [decoders.Replace(Regex(pattern), _MATCH).decode for pattern in patterns if pattern]
    # An added token is cut out of any text that holds it, before or after it is normalised.
    contents = {token.content for token in added}
    if encoder.normalizer:
        contents |= set(map(encoder.normalizer.normalize_str, contents))
    # Their openings keep the pattern short when there are thousands of reserved tokens.
    holds_added = re.compile("|".join({re.escape(text[:4]) for text in (_MATCH, *contents)})).search
    tokenize = model.tokenize

    def is_whole(token_id: int, text: str) -> bool:
        for form in forms:
            if not unicodedata.is_normalized(form, text):
                return False
        for mark in marking:
            if mark([text]) not in (_MATCH, text):  # One match, or none.
                return False
        if holds_added(text):
            return False
        tokens = tokenize(byte_level_piece(text))
        return len(tokens) == 1 and bool(tokens[0].id == token_id)

    return {token_id: text for token_id, text in texts.items() if not is_whole(token_id, text)}


def _patterns_of(step: dict[str, Any]) -> Iterator[str | None]:
    """What a pre-tokenizer cuts a text by, or None if that is not known."""
    match step:
        case {"type": "ByteLevel"}:
            yield from [GPT_2_WORDS] * step["use_regex"]
        case {"type": "Digits"}:
            yield r"\p{N}" if step["individual_digits"] else r"\p{N}+"
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated"}:
            yield pattern
        case _:
            yield None
