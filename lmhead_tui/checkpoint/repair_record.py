"""What a repair's record says about rows, so that they pass neither for trained nor for faulty."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from lmhead_tui.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    import torch

    from lmhead_tui.checkpoint.rows import Rows

RECORD_FILE = "lmhead_repair.json"
UNTRAINED_KEY = "untrained_rows"
"""The record's key for a map from each id, as a string, to the `row_hash` of its new row."""
SILENCED_KEY = "silenced_rows"
"""The record's key for the same kind of map, of the rows that were silenced."""
FORMER_KEY = "retired_bytes"
"""The record's key for a map from each retired id to its former bytes, in hexadecimal."""

_PLACEHOLDER = re.compile(rb"<\|retired_(\d{1,9})\|>")
_ROWS_AT_ONCE = 1024


def placeholder(token_id: int) -> str:
    """The name of a retired token."""
    return f"<|retired_{token_id}|>"


def row_hash(row: "torch.Tensor") -> str:
    """Hash a row, rounded to bfloat16 so that the hash survives a change of precision."""
    return hashlib.sha256(row.bfloat16().float().numpy().tobytes()).hexdigest()[:16]


def read_record(location: Location) -> dict[str, Any]:
    """Read a model's repair record, which is empty if there is none that can be read."""
    if location.revision is not None or Path(location.name).is_absolute():
        with suppress(LmheadError):
            return open_source(location.base or location).json(RECORD_FILE, silent)
    return {}


def untrained_rows(record: Mapping[str, Any]) -> dict[int, str]:
    """Return the `row_hash`, by id, of each row that a repair filled in."""
    return _hashes(record.get(UNTRAINED_KEY))


def retired_ids(vocabulary: Vocabulary) -> list[int]:
    """Find the retired tokens by their names, which outlast training and conversion."""
    named = ((int(match[1]), match[0]) for match in _PLACEHOLDER.finditer(vocabulary.blob))
    return [token_id for token_id, name in named if vocabulary.holds(token_id, name)]


def former_tokens(record: Mapping[str, Any], vocabulary: Vocabulary) -> dict[int, bytes]:
    """Give the bytes that each retired token had, where the record knows them."""
    held, tokens = _hashes(record.get(FORMER_KEY)), {}
    for token_id in held.keys() & retired_ids(vocabulary):
        with suppress(ValueError):
            tokens[token_id] = bytes.fromhex(held[token_id])
    return tokens


def still_silenced(record: Mapping[str, Any], head: "Rows") -> list[int]:
    """The silenced rows that have not changed since."""
    import torch

    hashes = _hashes(record.get(SILENCED_KEY))
    listed = torch.tensor(sorted(one for one in hashes if one < head.shape[0]), dtype=torch.long)
    return [
        token_id
        for ids in listed.split(_ROWS_AT_ONCE)
        for token_id, row in zip(ids.tolist(), head.take(ids) if len(ids) else (), strict=True)
        if row_hash(row) == hashes[token_id]
    ]


def silenced_mask(location: Location, head: "Rows", vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """Mark the rows that a repair silenced or retired, which are not findings."""
    mask = np.zeros(len(vocabulary), np.bool_)
    mask[[*retired_ids(vocabulary), *still_silenced(read_record(location), head)]] = True
    return mask


def _hashes(held: object) -> dict[int, str]:
    entries = held.items() if isinstance(held, dict) else ()
    return {int(key): str(digest) for key, digest in entries if key.isdecimal() and len(key) < 10}
