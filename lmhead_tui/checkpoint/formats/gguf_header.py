"""A GGUF file's header. The gguf package reads one only from a whole file, and takes seconds."""

import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, GGUFValueType

from lmhead_tui.checkpoint.formats.layout import MAX_DIMENSIONS, HeaderEntry, check_layout
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_MAX_HEADER_BYTES = 1 << 28
_LONG_HEADER_BYTES = 1 << 19
_FIRST_READ = 1 << 16
_SCALARS = {
    GGUFValueType.UINT8: "<B",
    GGUFValueType.INT8: "<b",
    GGUFValueType.UINT16: "<H",
    GGUFValueType.INT16: "<h",
    GGUFValueType.UINT32: "<I",
    GGUFValueType.INT32: "<i",
    GGUFValueType.UINT64: "<Q",
    GGUFValueType.INT64: "<q",
    GGUFValueType.FLOAT32: "<f",
    GGUFValueType.FLOAT64: "<d",
    GGUFValueType.BOOL: "<?",
}


@dataclass(frozen=True)
class GgufHeader:
    metadata: dict[str, Any]
    """Arrays are lists, and strings in arrays are bytes, since tokens need not be UTF-8."""
    tensors: dict[str, HeaderEntry]


# Kept because the head, tokenizer and chat settings each read it, which takes 0.3 s.
_last_long_header: dict[tuple[object, ...], GgufHeader] = {}


def read_gguf_header(source: Source, file: str, progress: Progress) -> GgufHeader:
    """Read a GGUF file's header. The result is shared between callers, so do not change it."""
    state = _state(source, file)
    if state and (known := _last_long_header.get(state)):
        return known
    cursor = _Cursor(source, file, progress)
    try:
        header = _parse(cursor, source.describe(file))
    except (ValueError, RecursionError) as error:
        raise source.damaged(file, f"is cut off or is not a valid GGUF file: {error}") from error
    check_layout(source, file, cursor.size, header.tensors)
    if state and cursor.position > _LONG_HEADER_BYTES:
        _last_long_header.clear()
        _last_long_header[state] = header
    return header


def _state(source: Source, file: str) -> tuple[object, ...] | None:
    with suppress(OSError):
        status = (source.folder / file).stat()
        return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
    return None


class _Cursor:
    """Reads on from the file's start. The header's length is known only once it has been read."""

    def __init__(self, source: Source, file: str, progress: Progress) -> None:
        self._source, self._file, self._progress = source, file, progress
        self._held = b""
        self.size = source.size(file, progress)
        self.position = 0

    def expect(self, count: int) -> None:
        """Refuse a length or a count that the file cannot back, before any work goes into it."""
        if self.position + count > min(self.size, _MAX_HEADER_BYTES):
            raise ValueError(f"its header claims {self.position + count:,} bytes or more")

    def take(self, count: int) -> bytes:
        """Read the next `count` bytes, or raise ValueError if the file has too few."""
        start, stop = self.position, self.position + count
        while stop > (held := len(self._held)):
            self.expect(count)
            self._progress("Reading headers", 0, 0)
            # Always the same ranges, so that those fetched from the Hub are used again.
            more = self._source.read(self._file, held, max(_FIRST_READ, 2 * held), self._progress)
            if not more:
                raise ValueError("it shrank while it was being read")
            self._held += more
        self.position = stop
        return self._held[start:stop]

    def integer(self, size: int) -> int:
        """Read a little-endian unsigned integer of `size` bytes."""
        return int.from_bytes(self.take(size), "little")

    def string(self) -> bytes:
        """Read a string, which is stored as its length and then its bytes."""
        return self.take(int.from_bytes(self.take(8), "little"))


def _parse(cursor: _Cursor, label: str) -> GgufHeader:
    if cursor.take(4) != b"GGUF":
        raise ValueError("it does not start with GGUF")
    if (version := cursor.integer(4)) not in (2, 3):
        form = f"version {version}" if version & 0xFFFF else "big-endian"
        raise LmheadError(
            f"{label} is a {form} GGUF file, and lmhead reads little-endian ones of versions "
            "2 and 3. Convert the model again with llama.cpp."
        )
    tensor_count, key_count = cursor.integer(8), cursor.integer(8)
    cursor.expect(24 * tensor_count + 13 * key_count)  # The least that each can take.
    metadata: dict[str, Any] = {}
    for _ in range(key_count):
        key = _new_name(cursor, metadata)
        value = _value(cursor, GGUFValueType(cursor.integer(4)))
        metadata[key] = value.decode(errors="replace") if isinstance(value, bytes) else value

    described: dict[str, tuple[tuple[int, ...], int, int]] = {}
    for _ in range(tensor_count):
        name = _new_name(cursor, described)
        if (dimensions := cursor.integer(4)) > MAX_DIMENSIONS:
            raise ValueError(f"a tensor has {dimensions:,} dimensions")
        shape = tuple(reversed([cursor.integer(8) for _ in range(dimensions)]))
        described[name] = shape, cursor.integer(4), cursor.integer(8)

    alignment = metadata.get("general.alignment", GGUF_DEFAULT_ALIGNMENT)
    if not isinstance(alignment, int) or alignment < 1 or alignment.bit_count() != 1:
        raise ValueError("its alignment is not a power of two")
    data_start = -(-cursor.position // alignment) * alignment
    tensors = {}
    for name, (shape, code, offset) in described.items():
        if offset % alignment:
            raise ValueError(f"{name} is not aligned")
        tensors[name] = _entry(name, shape, code, data_start + offset)
    return GgufHeader(metadata, tensors)


def _new_name(cursor: _Cursor, seen: dict[str, Any]) -> str:
    name = cursor.string().decode(errors="replace")
    if name in seen:
        raise ValueError("a name occurs twice")
    return name


def _value(cursor: _Cursor, kind: GGUFValueType) -> Any:
    if kind == GGUFValueType.STRING:
        return cursor.string()
    if kind in _SCALARS:
        return struct.unpack(_SCALARS[kind], cursor.take(struct.calcsize(_SCALARS[kind])))[0]
    kind, count = GGUFValueType(cursor.integer(4)), cursor.integer(8)
    if kind in _SCALARS:
        dtype = np.dtype(_SCALARS[kind])
        return np.frombuffer(cursor.take(count * dtype.itemsize), dtype).tolist()
    cursor.expect(8 * count)
    if kind == GGUFValueType.STRING:
        return [cursor.string() for _ in range(count)]
    return [_value(cursor, kind) for _ in range(count)]


def _entry(name: str, shape: tuple[int, ...], code: int, start: int) -> HeaderEntry:
    if code not in GGML_QUANT_SIZES:  # It may have any size, and matters only if it is the head's.
        return HeaderEntry(f"type {code}", shape, start, start)
    dtype = GGMLQuantizationType(code)
    block, block_bytes = GGML_QUANT_SIZES[dtype]
    if math.prod(shape[-1:]) % block:
        raise ValueError(f"the rows of {name} are not whole {dtype.name} blocks")
    return HeaderEntry(dtype.name, shape, start, start + math.prod(shape) // block * block_bytes)
