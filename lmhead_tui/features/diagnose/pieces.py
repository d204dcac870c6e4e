"""Spell a text as a tokenizer did before any token was added to it."""

from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def without_added_tokens(encoder: "Tokenizer", text: str) -> list[int]:
    """Encode text without added tokens. It gives no ids if the tokenizer cannot spell it."""
    if encoder.normalizer:
        text = encoder.normalizer.normalize_str(text)
    words = encoder.pre_tokenizer.pre_tokenize_str(text) if encoder.pre_tokenizer else [(text, ())]
    with suppress(Exception):  # The library raises nothing more exact for an unknown character.
        return [token.id for word, _ in words for token in encoder.model.tokenize(word)]
    return []
