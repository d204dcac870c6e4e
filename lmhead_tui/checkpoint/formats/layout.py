"""Where a header says that its tensors lie, and whether that can be true."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from lmhead_tui.checkpoint.source import Source

OPENING_BYTES = 64
"""Enough of a file's start to tell its format."""
ZIP_MAGIC = b"PK\x03\x04"
MAX_DIMENSIONS = 32


@dataclass(frozen=True)
class HeaderEntry:
    """A tensor whose bytes lie from `start` to `stop`, counted from the start of the file."""

    dtype: str
    shape: tuple[int, ...]
    start: int
    stop: int


def check_layout(source: Source, file: str, size: int, entries: Mapping[str, HeaderEntry]) -> None:
    """Raise if a header's tensors overlap, or run past the end of the file."""
    spans = sorted((entry.start, entry.stop, name) for name, entry in entries.items())
    for (_, stop, first), (start, _, second) in pairwise(spans):
        if start < stop:
            raise source.damaged(file, f"has a damaged header: {first} and {second} overlap")
    if spans and (needed := spans[-1][1]) > size:
        raise source.damaged(
            file, f"is cut off: its header promises {needed:,} bytes, and it has {size:,}"
        )
