"""JSON and JSON Lines exports, ban lists, and arrays of ids or tokens."""

import re
from dataclasses import replace
from typing import Any

from lmhead_tui.reading.tables import BadRowError, json_values
from lmhead_tui.review.hashes import HASH_PATTERN
from lmhead_tui.review.listing import REVIEW_FORMAT, Listing
from lmhead_tui.review.reading.columns import Record, entries_of
from lmhead_tui.review.reading.records import (
    NAMING_FIELDS,
    check_version,
    field_named,
    json_array,
    parsed,
)
from lmhead_tui.review.reading.review_file import review_listing
from lmhead_tui.wording import counted, some_of

_BANNING_BIAS = -100
_TOKEN_KEYS = ("tokens", "bad_words", "banned_tokens")
_ID_KEYS = ("ids", "token_ids", "suppress_tokens", "bad_words_ids", "banned_token_ids")
_BIAS_KEYS = ("logit_bias", "sequence_bias")
_LIST_KEYS = (*_TOKEN_KEYS, *_ID_KEYS, *_BIAS_KEYS)
_Object = dict[str, Any]


def json_listing(text: str, name: str) -> Listing:
    """Read a listing from JSON or JSON Lines: a review, an export, a ban list or an array."""
    values = list(json_values(text))
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        numbered = [(f"item {place}", value) for place, value in enumerate(whole, 1)]
        return _of_values(numbered, name, "a JSON list")
    if isinstance(whole, dict):
        about = parsed(
            {key: whole.get(key) for key in ("format_version", "vocabulary_hash")}, "top"
        )
        check_version(about["format_version"], "top")
        if whole.get("format") == REVIEW_FORMAT:
            return review_listing(whole, name)
        if whole and all(key.isdecimal() for key in whole):
            # As OpenAI's API takes them.
            pairs = {f"token {n}": [*pair] for n, pair in enumerate(whole.items(), 1)}
            records = [(place, _cells(_banned(pair, place), True)) for place, pair in pairs.items()]
            return _listing(records, name, "a JSON object of biases")
        if keys := [key for key in _LIST_KEYS if whole.get(key) is not None]:
            return _of_keys(whole, keys, name, about["vocabulary_hash"])
        if {*map(field_named, whole)}.isdisjoint(NAMING_FIELDS):
            raise BadRowError(
                "top", f"it names no token. List them under one of {', '.join(_LIST_KEYS)}"
            )
    return _of_values([(f"line {number}", value) for number, value in values], name, "JSON Lines")


def _of_values(values: list[tuple[str, Any]], name: str, form: str) -> Listing:
    # As in a plain list, what is all numbers is ids.
    ids = all(not isinstance(one, str) or one.strip().isdecimal() for _, one in values)
    return _listing([(place, _cells(one, ids)) for place, one in values], name, form)


def _of_keys(whole: _Object, keys: list[str], name: str, origin: str | None) -> Listing:
    records: list[tuple[str, _Object | None]] = []
    for key in keys:
        as_pairs = key in _BIAS_KEYS and isinstance(whole[key], dict)
        values = [*map(list, whole[key].items())] if as_pairs else json_array(whole, key)
        for number, value in enumerate(values, 1):
            place = f"token {number}" + f" of {key}" * (len(keys) > 1)
            token = _banned(value, place) if key in _BIAS_KEYS else value
            records.append((place, _cells(token, ids=key not in _TOKEN_KEYS)))
    listing = _listing(records, name, f"JSON with its tokens under {' and '.join(keys)}")
    said = [*listing.how_read]
    if lists := [
        key[:40] for key in whole if key not in keys and isinstance(whole[key], list | dict)
    ]:
        said.append(f"Ignored what is under {some_of(lists)}.")
    label = str(whole.get("transformers_version", ""))
    found = re.search(f"vocabulary ({HASH_PATTERN})", str(whole.get("lmhead") or label))
    origin = origin or (found[1] if found else None)
    return Listing(
        name,
        [replace(entry, vocabulary_hash=origin) for entry in listing.decisions],
        how_read=said,
        suppress_label=label if "suppress_tokens" in keys else None,
    )


def _listing(records: list[tuple[str, _Object | None]], name: str, form: str) -> Listing:
    single: list[Record] = [(place, cells) for place, cells in records if cells is not None]
    entries, said = entries_of(single, "top")
    if said == ["Used the column id."] or said == ["Used the column text."]:
        form, said = (
            f"{form}, each {'an id' if entries[0].text is None else 'a token as written'}",
            [],
        )
    if sequences := len(records) - len(single):
        said.append(
            f"Ignored {counted(sequences, 'sequence')} of several ids: banning a sequence does not "
            "ban its tokens."
        )
    return Listing(name, entries, how_read=[f"Read it as {form}.", *said])


def _cells(value: object, ids: bool) -> _Object | None:
    """Return a JSON value as a row's cells, or None if it is a sequence of several tokens."""
    match value:
        case dict():
            return value
        case [only]:
            return {"id": only}
        case [token_id, False | -100]:
            return {"id": token_id}
        case [_, *_] if all(type(one) is int and one >= 0 for one in value):
            return None
    return {"text" if isinstance(value, str) and not ids else "id": value}


def _banned(pair: object, place: str) -> object:
    match pair:
        case [token, int() | float() as bias] if bias is False or bias <= _BANNING_BIAS:
            return token
    raise BadRowError(
        place, f"it is not a ban, which is an id with false or {_BANNING_BIAS}. Remove it"
    )
