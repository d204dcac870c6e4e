"""The safetensors format. Its own library cannot read a header without the rest of the file."""

import json
import math
from functools import partial
from pathlib import Path

import torch

from lmhead_tui.checkpoint.file_rows import FileRows
from lmhead_tui.checkpoint.formats.layout import (
    MAX_DIMENSIONS,
    OPENING_BYTES,
    HeaderEntry,
    check_layout,
)
from lmhead_tui.checkpoint.formats.opened import Checkpoint, with_config_json
from lmhead_tui.checkpoint.formats.shards import Shards
from lmhead_tui.checkpoint.source import LocalSource, Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
    "F8_E8M0": torch.uint8,  # Bare exponents, for which torch 2.6 has no type.
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U64": torch.uint64,
    "U32": torch.uint32,
    "U16": torch.uint16,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}

_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.


def read_header(path: Path) -> dict[str, HeaderEntry]:
    """Every tensor of a local file, checked against the file's size."""
    return read_entries(LocalSource(path), path.name, silent)


def open_checkpoint(source: Source, shards: Shards, progress: Progress) -> Checkpoint:
    """Open safetensors weights with the config beside them."""
    return with_config_json(list_tensors, source, shards, progress)


def list_tensors(source: Source, file: str, progress: Progress) -> dict[str, StoredTensor]:
    """List a file's tensors from its header. None is read until it is opened."""
    return {
        name: StoredTensor(
            name, file, entry.dtype, entry.shape, partial(open_entry, source, file, entry)
        )
        for name, entry in read_entries(source, file, progress).items()
    }


def open_entry(source: Source, file: str, entry: HeaderEntry, progress: Progress) -> FileRows:
    """Open one tensor as a matrix. From the Hub, this downloads its bytes."""
    if entry.dtype not in DTYPES:
        raise LmheadError(
            f"{source.describe(file)} holds {entry.dtype} values, which lmhead cannot read. "
            "Use the unquantised model."
        )
    path, offset = source.span(file, entry.start, entry.stop, progress)
    return FileRows(path, offset, as_matrix(entry.shape), DTYPES[entry.dtype])


def read_entries(source: Source, file: str, progress: Progress) -> dict[str, HeaderEntry]:
    """Every tensor of a file, from its header alone."""
    size = source.size(file, progress)
    length = int.from_bytes(source.read(file, 0, OPENING_BYTES, progress)[:8], "little")
    if length > _MAX_HEADER_BYTES:
        raise source.damaged(file, f"is not safetensors: it claims a header of {length:,} bytes")
    if 8 + length > size:
        raise source.damaged(file, f"is cut off inside its header, after {size:,} bytes")
    try:
        entries = _parse(source.read(file, 8, 8 + length, progress))
    except (ValueError, RecursionError) as error:
        raise source.damaged(file, f"has a damaged safetensors header: {error}") from error
    check_layout(source, file, size, entries)
    return entries


def _parse(header: bytes) -> dict[str, HeaderEntry]:
    described = json.loads(header.decode())
    if not isinstance(described, dict):
        raise ValueError("it is not a JSON object")
    described.pop("__metadata__", None)
    return {name: _entry(name, fields, 8 + len(header)) for name, fields in described.items()}


def _entry(name: str, fields: object, data_start: int) -> HeaderEntry:
    match fields:
        case {"dtype": str(dtype), "shape": [*shape], "data_offsets": [start, stop]} if all(
            type(number) is int and 0 <= number < 1 << 63 for number in (*shape, start, stop)
        ):
            if len(shape) > MAX_DIMENSIONS:
                raise ValueError(f"{name} has {len(shape):,} dimensions")
            # A type that we do not know may have any size, and matters only if it is the head's.
            known = dtype in DTYPES
            if stop < start or (
                known and stop - start != math.prod(shape) * DTYPES[dtype].itemsize
            ):
                raise ValueError(f"the shape {shape} of {name} does not fit {stop - start:,} bytes")
            return HeaderEntry(dtype, tuple(shape), data_start + start, data_start + stop)
    raise ValueError(f"{name} has no valid dtype, shape and offsets")
