"""The rows of Parquet and Arrow files, and of NumPy arrays of token ids."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal

import numpy as np

from lmhead_tui.reading.blocks import MAX_RECORD_CHARACTERS, TOO_LONG, LimitError
from lmhead_tui.reading.records import Parts, Records

BinaryFormat = Literal["parquet", "arrow", "npy"]

_ARROW_FILE = b"ARROW1"
_MAGIC: dict[bytes, BinaryFormat] = {
    b"PAR1\x15": "parquet",
    _ARROW_FILE: "arrow",
    b"\xff\xff\xff\xff": "arrow",  # A stream, as the datasets library saves it.
    b"\x93NUMPY": "npy",
}
_ROWS_AT_ONCE = 128
_IDS_AT_ONCE = 1 << 14


def binary_format(opening: bytes) -> BinaryFormat | None:
    """Name the binary format that a file's first bytes show, or return None."""
    return next((name for magic, name in _MAGIC.items() if opening.startswith(magic)), None)


@contextmanager
def seekable(path: Path, opening: bytes, rest: Iterator[bytes]) -> Iterator[IO[bytes]]:
    """The file itself or, if it is piped or compressed, a temporary copy of its content."""
    if path.is_file():
        with path.open("rb") as file:
            if os.pread(file.fileno(), len(opening), 0) == opening:
                yield file
                return
    with TemporaryFile() as copy:
        copy.writelines(chain([opening], rest))
        copy.seek(0)
        yield copy


def table_rows(file: IO[bytes], opening: bytes) -> Iterator[Records]:
    """Yield a few rows at a time. Raises ValueError if the file is damaged."""
    import pyarrow

    row = 1
    try:
        for batch in _batches(file, opening):
            batch.validate(full=True)  # Arrow trusts a file's offsets, and a bad one crashes it.
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                rows = batch.slice(start, _ROWS_AT_ONCE).to_pylist()
                yield Records(rows, range(row, row + len(rows)))
                row += len(rows)
    except (pyarrow.ArrowException, OSError, OverflowError) as error:
        raise ValueError from error


def _batches(file: IO[bytes], opening: bytes) -> Any:
    from pyarrow import ipc, parquet

    if binary_format(opening) == "parquet":
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        for group in map(table.metadata.row_group, range(table.num_row_groups)):
            if group.total_byte_size > 4 * MAX_RECORD_CHARACTERS * (group.num_rows or 1):
                raise LimitError(TOO_LONG)
        return table.iter_batches(_ROWS_AT_ONCE, use_threads=False)
    if opening.startswith(_ARROW_FILE):
        reader = ipc.open_file(file)
        return map(reader.get_batch, range(reader.num_record_batches))
    return ipc.open_stream(file)


def array_ids(file: IO[bytes]) -> Iterator[Parts]:
    """Yield the ids of a NumPy array, a row as a line. Raise ValueError if it is damaged."""
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
    except Exception as error:  # NumPy lets the errors of Python's own parser through.
        raise ValueError from error
    if dtype.kind not in "iu" or by_columns:
        raise LimitError("is not integers in C order. Save token ids that way, with numpy.save")
    *outer, width = shape or (1,)
    for row in range(int(np.prod(outer)) if width else 0):
        for start in range(0, width, _IDS_AT_ONCE):
            count = min(_IDS_AT_ONCE, width - start)
            ids = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
            yield Parts([ids.tolist()], [row + 1])
