"""The record of the rows that a repair made up, so that they do not pass for trained ones."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

RECORD_FILE = "lmhead_repair.json"
UNTRAINED_KEY = "untrained_rows"
"""In the record: from each id, as a string, to the `row_hash` of its new row in the head."""


def row_hash(row: "torch.Tensor") -> str:
    """Of a row as it is stored. Rounding to bfloat16 lets it survive a change of precision."""
    return hashlib.sha256(row.bfloat16().float().numpy().tobytes()).hexdigest()[:16]


def untrained_rows(record: Mapping[str, Any]) -> dict[int, str]:
    held = record.get(UNTRAINED_KEY)
    entries = held.items() if isinstance(held, dict) else ()
    return {int(key): str(digest) for key, digest in entries if key.isdecimal()}
