"""lmhead's own review file. The gate trusts it, so nothing in it may come from a default."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.decision import (
    BLUR_CATEGORIES,
    Acceptance,
    Opinion,
    Signature,
    StandingDecision,
    StoredRun,
    VectorNote,
)
from lmhead_tui.review.listing import ListedToken, Listing
from lmhead_tui.review.reading.records import json_array, json_entries, parsed

_Object = dict[str, Any]
_Record = TypeVar("_Record")
_PARSED_AS = {
    "vector": "id",
    **dict.fromkeys(["noted_at", "accepted_at", "signed_at", "ran_at"], "decided_at"),
    **dict.fromkeys(["filter", "rule", "reason", "statement"], "note"),
    **dict.fromkeys(["head_hash", "review_hash", "weights_hash", "files_hash"], "note"),
}
"""The field of a table's row whose syntax a key has, where that is not its own."""


def review_listing(whole: _Object, name: str) -> Listing:
    """Read a parsed review file, and raise if any record in it is incomplete."""

    def records(key: str, noun: str, read: Callable[[_Object, str], _Record]) -> list[_Record]:
        return [read(record, place) for record, place in _objects(whole, key, noun)]

    criteria = whole.get("criteria")
    listing = Listing(
        name,
        records("decisions", "decision", _decision),
        records("blurs", "blur", _blur),
        vector_notes=dict(records("vector_notes", "vector note", _vector_note)),
        head_hash=str(whole.get("head_hash")),
        criteria=criteria if isinstance(criteria, dict) else {},
        is_review=True,
        head_sketch=str(whole.get("head_sketch") or "") or None,
        vocabulary_hash=str(whole.get("vocabulary_hash")),
        hub_id=str(whole.get("model")) if whole.get("revision") else None,
    )
    if (version := _field(whole, "format_version", "top", required=False)) in (None, 1):
        return listing
    return replace(
        listing,
        standing=records("standing", "standing decision", _standing),
        acceptances=records("acceptances", "acceptance", _acceptance),
        signatures=records("signatures", "signature", _signature),
        proven_glitches=records("proven_glitches", "verified glitch", _proof),
        proven_fine=records("proven_fine", "token verified fine", _proof),
        runs=[] if version == 2 else records("runs", "run", _run),
    )


def _objects(whole: _Object, key: str, noun: str) -> Iterator[tuple[_Object, str]]:
    for number, record in enumerate(json_array(whole, key), 1):
        if not isinstance(record, dict):
            raise BadRowError(f"{noun} {number}", "it is not an object. Export the file again")
        yield record, f"{noun} {number}"


def _field(record: _Object, key: str, place: str, required: bool = True) -> Any:
    syntax = _PARSED_AS.get(key, key)
    value = parsed({syntax: record.get(key)}, place)[syntax]
    if value in (None, "") and required:
        raise BadRowError(place, f"it lacks its {key}")
    return None if value == "" else value


def _fields(record: _Object, place: str, *keys: str) -> list[Any]:
    return [_field(record, key, place) for key in keys]


def _token(record: _Object, place: str) -> ListedToken:
    _field(record, "hash", place)
    return replace(json_entries([record], place)[0], place=place)


def _conflict(record: _Object, place: str) -> dict[str, Any]:
    return {
        key: tuple(
            Opinion(*_fields(one, at, "reviewer", "decided_at"), _field(one, "note", at, False))  # type: ignore[call-arg]
            for one, at in _objects(record, key, f"{place}, {key}")
        )
        for key in ("dissent", "overrules")
        if key in record
    }


def _decision(record: _Object, place: str) -> ListedToken:
    if not record.get("verdict") or not record.get("hash"):
        raise BadRowError(place, "it lacks its verdict or its hash")
    _field(record, "verdict", place)
    return replace(_token(record, place), **_conflict(record, place))


def _blur(record: _Object, place: str) -> ListedToken:
    entry = replace(json_entries([record], place)[0], place=place)
    if entry.category not in (*BLUR_CATEGORIES, ""):
        raise BadRowError(place, f"its category is none of {', '.join(BLUR_CATEGORIES)}")
    return entry


def _vector_note(record: _Object, place: str) -> tuple[int, VectorNote]:
    index, *rest = _fields(record, place, "vector", "note", "reviewer", "noted_at")
    return index, VectorNote(*rest)


def _standing(record: _Object, place: str) -> StandingDecision:
    required = ("filter", "verdict", "note", "reviewer", "decided_at")
    shown = json_array(record, "shown") if "shown" in record else []
    return StandingDecision(
        **{key: _field(record, key, place) for key in required},
        **{key: _field(record, key, place, False) for key in ("category", "root_cause")},
        **_conflict(record, place),
        shown=tuple(_field({"hash": one}, "hash", place) for one in shown),
    )


def _acceptance(record: _Object, place: str) -> Acceptance:
    tokens = json_array(record, "tokens")
    if not all(
        isinstance(one, str) and re.fullmatch(r"-?[0-9]{1,18} [!-~]+", one) for one in tokens
    ):
        raise BadRowError(place, "each of its tokens must be an id, a space and a hash")
    rule, *rest = _fields(record, place, "rule", "head_hash", "reason", "reviewer", "accepted_at")
    if (severity := record.get("severity", "error")) not in ("error", "warning", "unchecked"):
        raise BadRowError(place, "its severity is none of error, warning and unchecked")
    files_hash = _field(record, "files_hash", place, False) or ""
    return replace(Acceptance(rule, tuple(tokens), *rest), severity=severity, files_hash=files_hash)


def _signature(record: _Object, place: str) -> Signature:
    required = ("head_hash", "review_hash", "reviewer", "signed_at")
    return Signature(
        **{key: _field(record, key, place, False) or "" for key in ("statement", "files_hash")},
        **{key: _field(record, key, place) for key in required},
    )


def _proof(record: _Object, place: str) -> ListedToken:
    probability = record.get("probability")
    if type(probability) not in (int, float) or not 0 <= record["probability"] <= 1:
        raise BadRowError(place, "its probability is not a number from 0 to 1")
    weights_hash = _field(record, "weights_hash", place)
    entry = replace(_token(record, place), probability=probability, weights_hash=weights_hash)
    return replace(entry, in_words=record.get("in_words") is True)


def _run(record: _Object, place: str) -> StoredRun:
    if not isinstance(result := record.get("result"), dict):
        raise BadRowError(place, "it lacks its result")
    files_hash, ran_at = _fields(record, place, "files_hash", "ran_at")
    return StoredRun(files_hash, json.dumps(result), ran_at)
