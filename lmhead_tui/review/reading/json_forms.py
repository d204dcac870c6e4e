"""JSON and JSON Lines exports, ban lists, and arrays of ids or tokens."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lmhead_tui.review.hashes import HASH_PATTERN
from lmhead_tui.review.listing import REVIEW_FORMAT, BadRowError, Listing
from lmhead_tui.review.reading.records import (
    check_version,
    json_array,
    json_entries,
    json_entry,
    parsed,
)
from lmhead_tui.review.reading.review_file import review_listing

_BANNING_BIAS = -100
_SPACE = re.compile(r"\s*")
_Object = dict[str, Any]


def json_listing(text: str, name: str) -> Listing:
    values = list(_values(text))
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        return Listing(name, json_entries(whole, "item"))
    if isinstance(whole, dict):
        about = parsed(
            {key: whole.get(key) for key in ("format_version", "vocabulary_hash")}, "top"
        )
        check_version(about["format_version"], "top")
        if whole.get("format") == REVIEW_FORMAT:
            return review_listing(whole, name)
        if (listed := _listed(whole)) is not None:
            origin = about["vocabulary_hash"] or _vocabulary_of_ban_list(whole)
            entries = json_entries(listed, "token")
            return Listing(name, [replace(entry, vocabulary_hash=origin) for entry in entries])
    return Listing(name, [json_entry(value, f"line {number}") for number, value in values])


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """One for a JSON file and many for JSON Lines, each with the number of its first line."""
    decoder, number, start, end = json.JSONDecoder(), 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        number += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise BadRowError(f"line {error.lineno}", f"it is not JSON ({error.msg})") from None
        except (ValueError, RecursionError):
            raise BadRowError(f"line {number}", "it nests too deep or has a huge number") from None
        yield number, value


def _listed(whole: _Object) -> list[object] | None:
    for key in ("tokens", "ids", "suppress_tokens"):
        if key in whole:
            return json_array(whole, key)
    if "logit_bias" not in whole:
        return None
    biases = whole["logit_bias"]
    pairs = (
        [*map(list, biases.items())]
        if isinstance(biases, dict)
        else json_array(whole, "logit_bias")
    )
    return [{"id": _banned(pair, f"token {place}")} for place, pair in enumerate(pairs, 1)]


def _banned(pair: object, place: str) -> object:
    match pair:
        case [token_id, int() | float() as bias] if bias is False or bias <= _BANNING_BIAS:
            return token_id
    raise BadRowError(place, f"it is no ban: an id with false or {_BANNING_BIAS}. Remove it")


def _vocabulary_of_ban_list(whole: _Object) -> str | None:
    label = whole.get("lmhead") or whole.get("transformers_version")
    found = re.search(f"vocabulary ({HASH_PATTERN})", str(label))
    return found[1] if found else None
