"""Tokens that are named by their text, wherever an id is taken."""

import difflib
import operator
from collections.abc import Iterable

from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.literal import token_or_blur

_NEAREST, _PIECES = 5, 12
MOST_CHARACTERS = 10_000


def ids_named(
    model: AuditState, names: object, reveal: bool = False, keep_repeats: bool = False
) -> list[int]:
    """Return the ids of one token or several, each named by its id or its text."""
    single = isinstance(names, str | bytes) or not isinstance(names, Iterable)
    listed: Iterable[object] = [names] if single or getattr(names, "ndim", 1) == 0 else names  # type: ignore[assignment]
    ids = [id_named(model, name, reveal) for name in listed]
    distinct = model.checked_ids(ids)
    return ids if keep_repeats else distinct


def id_named(model: AuditState, name: object, reveal: bool = False) -> int:
    """Return the id of a token that is given as an id, a text or a `Token`."""
    if isinstance(name, str):
        return id_of_text(model, name, reveal)
    try:
        if not isinstance(name, bool):
            return operator.index(getattr(name, "id", name))  # type: ignore[arg-type]
    except TypeError:
        pass
    raise LmheadError(f"A token is named by its id or its text, not by a {type(name).__name__}.")


def id_of_text(model: AuditState, text: str, reveal: bool = False) -> int:
    """Return the id of the token with this text, or raise an error that lists the nearest."""
    if not 0 < len(text) <= MOST_CHARACTERS:
        raise LmheadError(f"A token's text has from 1 to {MOST_CHARACTERS:,} characters.")
    vocabulary = model.vocabulary
    if ids := vocabulary.ids_by_bytes.get(text.encode("utf-8", "surrogateescape")):
        # Of several ids with the same text, the one that the tokenizer really produces.
        return min(ids, key=lambda one: vocabulary.kind_of(one) == "unreachable")

    def listed(ids: list[int]) -> str:
        tokens = [model.token(token_id, reveal) for token_id in ids]
        return ", ".join(f"{token_or_blur(one.text)} ({one.id})" for one in tokens)

    sentences = [f"That text is not one token of {model.label}."]
    if pieces := _pieces(model, text):
        more = " and more" if len(pieces) > _PIECES else ""
        sentences.append(f"Its pieces are {listed(pieces[:_PIECES])}{more}.")
    if nearest := _nearest_spellings(model, text):
        sentences.append(f"The nearest spellings are {listed(nearest)}.")
    raise LmheadError(" ".join([*sentences, "Case and a leading space (·) count."]))


def _pieces(model: AuditState, text: str) -> list[int]:
    encoder = model.origin.tokenizer().encoder
    whole = text.encode("utf-8", "replace").decode()
    ids = encoder.encode(whole, add_special_tokens=False).ids if encoder else []
    return [token_id for token_id in ids if token_id < model.rows]


def _nearest_spellings(model: AuditState, text: str) -> list[int]:
    wanted = text.strip().casefold()
    ids: dict[str, list[int]] = {}
    for token_id, folded in enumerate(model.vocabulary.folded_texts):
        if abs(len(word := folded.strip()) - len(wanted)) <= 2 and word:
            ids.setdefault(word, []).append(token_id)
    words = difflib.get_close_matches(wanted, ids, _NEAREST, cutoff=0.7)
    return [token_id for word in words for token_id in ids[word]][:_NEAREST]
