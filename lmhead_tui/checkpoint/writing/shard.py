"""Copy a safetensors file with some rows dropped, replaced or added, a few megabytes at a time."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from lmhead_tui.checkpoint.formats.layout import HeaderEntry
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES, read_header
from lmhead_tui.errors import LmheadError

_CHUNK_BYTES = 8 << 20

Part = range | bytes
"""Some of the old tensor's rows, or one new row as it is stored."""


@dataclass(frozen=True)
class EditedTensor:
    """A tensor with an entry for each token, made from one that the source holds."""

    source: str
    rows: int
    """How many tokens the old tensor has entries for."""
    parts: Sequence[Part]

    @property
    def new_rows(self) -> int:
        """The number of tokens that the edited tensor has entries for."""
        return sum(len(part) if isinstance(part, range) else 1 for part in self.parts)


def copy_shard(
    source: Path,
    target: Path,
    edits: Mapping[str, EditedTensor],
    advance: Callable[[int], None],
    renames: Mapping[str, str] | None = None,
) -> None:
    """Copy a shard with the edits applied. An edit under a new name adds a tensor.

    Kept values are never decoded, so they stay exact. The library's own writer would hold the
    whole file in memory.
    """
    with safe_open(source, "numpy") as opened:
        header: dict[str, Any] = {"__metadata__": opened.metadata() or {"format": "pt"}}
    old_header = read_header(source)
    entries = old_header | {name: old_header[edit.source] for name, edit in edits.items()}
    spans: list[Part] = []
    end = 0
    for name, entry in sorted(entries.items(), key=lambda item: _place(item[1])):
        shape, own = list(entry.shape), list[Part]([range(entry.start, entry.stop)])
        if edit := edits.get(name):
            shape[shape.index(edit.rows)] = edit.new_rows
            starts = range(entry.start, entry.stop + 1, (entry.stop - entry.start) // edit.rows)
            own = [
                range(starts[part.start], starts[part.stop]) if isinstance(part, range) else part
                for part in edit.parts
            ]
        start, end = end, end + sum(map(len, own))
        stored = {"dtype": entry.dtype, "shape": shape, "data_offsets": [start, end]}
        header[(renames or {}).get(name, name)] = stored
        spans += own

    described = json.dumps(header, separators=(",", ":")).encode()
    described += b" " * (-len(described) % 8)
    with source.open("rb") as old, target.open("xb") as new:
        new.write(len(described).to_bytes(8, "little") + described)
        for span in spans:
            if isinstance(span, bytes):
                advance(new.write(span))
                continue
            old.seek(span.start)
            for start in span[::_CHUNK_BYTES]:
                size = min(_CHUNK_BYTES, span.stop - start)
                if new.write(old.read(size)) != size:
                    raise LmheadError(f"{source} was cut off while it was read. Run this again.")
                advance(size)


def _place(entry: HeaderEntry) -> tuple[int, int]:
    """Wide types go first, which keeps every tensor aligned whatever its new length."""
    return -(DTYPES[entry.dtype].itemsize if entry.dtype in DTYPES else 1), entry.start
