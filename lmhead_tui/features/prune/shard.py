"""Copy a safetensors file without some tokens' rows, a few megabytes at a time."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from safetensors import safe_open

from lmhead_tui.checkpoint.formats.safetensors_file import read_header
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import Numbering

_CHUNK_BYTES = 8 << 20


def copy_shard(
    source: Path,
    target: Path,
    cut: Collection[str],
    numbering: Numbering,
    advance: Callable[[int], None],
) -> None:
    """The tensors in `cut` lose rows. No value is decoded, so every kept one stays as it was.

    The library's own writer would hold the whole file in memory.
    """
    with safe_open(source, "numpy") as opened:
        header: dict[str, Any] = {"__metadata__": opened.metadata() or {"format": "pt"}}
    spans: list[range] = []
    end = 0
    # The stored order puts wide types first, which keeps every tensor aligned.
    for name, entry in sorted(read_header(source).items(), key=lambda item: item[1].start):
        shape, kept = list(entry.shape), [range(entry.start, entry.stop)]
        if name in cut:
            shape[shape.index(numbering.rows)] = numbering.new_rows
            starts = range(entry.start, entry.stop + 1, len(kept[0]) // numbering.rows)
            kept = [range(starts[run.start], starts[run.stop]) for run in numbering.runs()]
        start, end = end, end + sum(map(len, kept))
        header[name] = {"dtype": entry.dtype, "shape": shape, "data_offsets": [start, end]}
        spans += kept

    described = json.dumps(header, separators=(",", ":")).encode()
    described += b" " * (-len(described) % 8)
    with source.open("rb") as old, target.open("xb") as new:
        new.write(len(described).to_bytes(8, "little") + described)
        for span in spans:
            old.seek(span.start)
            for start in span[::_CHUNK_BYTES]:
                size = min(_CHUNK_BYTES, span.stop - start)
                if new.write(old.read(size)) != size:
                    raise LmheadError(f"{source} was cut off while it was read. Run this again.")
                advance(size)
