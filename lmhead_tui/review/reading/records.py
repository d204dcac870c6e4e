"""From one row of a table, or one JSON object, to an entry."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.decision import ROOT_CAUSES, category_named, storable
from lmhead_tui.review.hashes import HASH_PATTERN, token_hash
from lmhead_tui.review.listing import FORMAT_VERSION, ListedToken

NAMING_FIELDS = ("id", "text", "hash", "bytes")
_OTHER_NAMES = {
    **dict.fromkeys(["ids", "token_id", "token_ids", "tokenid"], "id"),
    **dict.fromkeys(["token", "tokens", "token_text"], "text"),
    **dict.fromkeys(["notes", "comment", "comments"], "note"),
    "decision": "verdict",
}
VERDICTS = {
    **dict.fromkeys(["flagged", "flag", "banned", "ban", "blocked", "block", "bad"], "flagged"),
    **dict.fromkeys(
        ["dismissed", "dismiss", "ok", "fine", "keep", "allow", "allowed"], "dismissed"
    ),
}
TRUTHS = {
    **dict.fromkeys(
        ["true", "yes", "y", "1", "ja", "oui", "sí", "wahr", "vrai", "verdadero"], True
    ),
    **dict.fromkeys(["false", "no", "n", "0", "nein", "non", "falsch", "faux", "falso"], False),
}
_NO_VALUE = ("", "-", "na", "n/a", "nan", "none", "null")
_WHOLE = re.compile(r"([0-9]{1,18})([.,]0{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.'’\s][0-9]{3}){1,2}")


def field_named(heading: str) -> str:
    """Return the name of the field that a column's heading stands for."""
    name = re.sub(r"[\s_-]+", "_", heading.strip().lower())
    return _OTHER_NAMES.get(name, name)


def entry_from(record: Mapping[str, object], place: str) -> ListedToken:
    """Make an entry from a record that is keyed by field. Unknown fields are ignored."""
    fields = parsed(record, place)
    check_version(fields.pop("format_version", None), place)
    if exact := fields.pop("bytes", None):
        fields["hash"] = fields.get("hash") or exact
    entry = ListedToken(place, **fields)
    if entry.id is None and not entry.hash and not entry.text:
        raise BadRowError(place, "it names no token. Give it an id or a text, or remove it")
    return entry


def json_entry(value: object, place: str) -> ListedToken:
    """Make an entry from a JSON value: an object, a token's text or an id."""
    if isinstance(value, dict):
        return entry_from({field_named(key): field for key, field in value.items()}, place)
    return entry_from({"text" if isinstance(value, str) else "id": value}, place)


def json_entries(values: list[object], noun: str) -> list[ListedToken]:
    """Make an entry from each JSON value. Messages call each a `noun`, as in "blur 3"."""
    return [json_entry(value, f"{noun} {place}") for place, value in enumerate(values, 1)]


def json_array(whole: Mapping[str, Any], key: str) -> list[Any]:
    """Return the list under a key, and raise if there is none."""
    if not isinstance(values := whole.get(key), list):
        raise BadRowError(f"key {key}", "it is not a list. Export the file again")
    return values


def parsed(record: Mapping[str, object], place: str) -> dict[str, Any]:
    """Parse the known fields of a record, and raise if one is malformed."""
    fields = {}
    for name, value in record.items():
        if name not in FIELDS:
            continue
        if isinstance(value, list | dict):
            raise BadRowError(place, f"its {name} is not a single value")
        cell = "" if value is None else str(value)
        parse, expected = FIELDS[name]
        try:
            is_empty = expected and cell.strip().lower() in _NO_VALUE
            fields[name] = None if is_empty else parse(cell)
        except (ValueError, KeyError, OverflowError):
            raise BadRowError(place, f"its {name} is not {expected}") from None
    return fields


def check_version(version: int | None, place: str) -> None:
    """Raise if a file's format is newer than this version can read."""
    if version and version > FORMAT_VERSION:
        raise BadRowError(
            place,
            f"a newer lmhead wrote it (format {version}; this one reads {FORMAT_VERSION}). "
            "Upgrade lmhead",
        )


def _whole(cell: str) -> int:
    """Parse a whole number, to which a spreadsheet may have added decimals or separators.

    A cell such as "1.000" could have either, and is refused.
    """
    cell = cell.strip().removeprefix("'")
    if whole := _WHOLE.fullmatch(cell):
        return int(whole[1])
    if not _GROUPED.fullmatch(cell) or re.fullmatch(r"\d+[.,]000", cell):
        raise ValueError
    return int(re.sub(r"\D", "", cell))


def _hash(cell: str) -> str:
    if not re.fullmatch(HASH_PATTERN, cell := cell.strip().lower()):
        raise ValueError
    return cell


def _hash_of_hex(cell: str) -> str:
    return token_hash(bytes.fromhex(cell.strip().lower().removeprefix("0x")))


def _time(cell: str) -> str:
    """Convert a time to UTC, so that times compare as text."""
    time = datetime.fromisoformat(cell.strip())
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat(timespec="seconds")


def _one_of(choices: Mapping[str, object]) -> Callable[[str], object]:
    return lambda cell: choices[cell.strip().lower()]


_A_HASH = (_hash, "sha256: and 16 hex digits, as lmhead wrote it")
_A_TRUTH = (_one_of(TRUTHS), "true or false")
_A_NUMBER = (_whole, "a plain whole number, such as 1234")
FIELDS: dict[str, tuple[Callable[[str], object], str]] = {
    "id": _A_NUMBER,
    "text": (str, ""),
    "hash": _A_HASH,
    "bytes": (_hash_of_hex, "hex digits"),
    "vocabulary_hash": _A_HASH,
    "verdict": (_one_of(VERDICTS), "flagged or dismissed"),
    "category": (category_named, ""),
    "note": (storable, ""),
    "root_cause": (_one_of({key.lower(): key for key in ROOT_CAUSES}), "A, B, C or D"),
    "bulk": _A_TRUTH,
    "hidden": _A_TRUTH,
    "reviewer": (storable, ""),
    "decided_at": (_time, "a time such as 2026-01-31T09:30:00+00:00. Mend it, or empty it"),
    "format_version": _A_NUMBER,
}
"""Each field's parser, and what its value must be, which is left empty for free text."""
