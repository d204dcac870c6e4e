"""Plain names for sorts of tokens, so that a group of the queue can say what it holds."""

from collections.abc import Iterable

import regex

from lmhead_tui.audit.state import AuditState
from lmhead_tui.vocabulary.scripts import NO_SCRIPT

_BY_KIND = {
    "byte": "bytes",
    "special": "special tokens",
    "unreachable": "tokens that no text produces",
    "padding": "padding",
}
_WORD = r"(?:\p{Lu}?\p{Ll}+|[A-Z]+)"
_BY_SPELLING = {
    "words": regex.compile(f" {_WORD}"),
    "word pieces": regex.compile(f"(?=.{{,10}}$){_WORD}"),
    "invisible characters": regex.compile(r"[\s\p{C}]+"),
    "numbers and symbols": regex.compile(r"\P{L}+"),
}


def by_sort(model: AuditState, ids: Iterable[int]) -> dict[str, list[int]]:
    """Split the ids by their tokens' sort, such as "bytes" or "words". The order is kept."""
    sorts: dict[str, list[int]] = {}
    for token_id in ids:
        sorts.setdefault(_sort_of(model, token_id), []).append(token_id)
    return sorts


def _sort_of(model: AuditState, token_id: int) -> str:
    vocabulary = model.vocabulary
    if (kind := vocabulary.kind_of(token_id)) in _BY_KIND:
        return _BY_KIND[kind]
    if vocabulary.added[token_id]:
        return "added tokens"
    if (script := model.analysis.forms.script_of(token_id)) not in ("Latin", NO_SCRIPT):
        return f"{script} script"
    text = vocabulary.text_of(token_id)
    matching = (name for name, pattern in _BY_SPELLING.items() if pattern.fullmatch(text))
    return next(matching, "identifiers and junk")
