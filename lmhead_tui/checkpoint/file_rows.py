"""A matrix read from its place in a file, with nothing kept in memory."""

import os
import threading
import weakref
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from lmhead_tui.checkpoint.facts import ChangedFilesError
from lmhead_tui.checkpoint.source import reading
from lmhead_tui.errors import LmheadError


class FileRows:
    """Row-major values at `offset`. Unlike a mapping, reads leave the resident set as it was."""

    def __init__(self, path: Path, offset: int, shape: tuple[int, int], dtype: torch.dtype) -> None:
        self.shape = shape
        self._path, self._offset, self._dtype = path, offset, dtype
        self._row_bytes = shape[1] * dtype.itemsize
        self.span = str(path), offset, offset + shape[0] * self._row_bytes
        # Held open, so that a file replaced or cleared meanwhile is still read as it was.
        with reading(path):
            self._descriptor = os.open(path, os.O_RDONLY)
        self._state = self._present_state()
        weakref.finalize(self, os.close, self._descriptor)
        # Let one thread at a time make small reads, or they spend their time passing the GIL.
        self._take_lock = threading.Lock()

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Read the rows from start to stop. Raise if the file has been overwritten."""
        rows, buffer = self._allocate(max(0, min(stop, self.shape[0]) - start))
        with reading(self._path):
            self._fill(buffer, start)
            self._refuse_overwritten()
        return rows

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Read the rows at these ids, in that order. Raise if the file has been overwritten."""
        wanted = ids.cpu().numpy()
        if wanted.size and not 0 <= wanted.min() <= wanted.max() < self.shape[0]:
            raise IndexError(f"row ids must be from 0 to {self.shape[0] - 1}")
        rows, buffer = self._allocate(len(wanted))
        # One call for each run of consecutive ids, straight into its place in the result.
        edges = [*np.flatnonzero(np.diff(wanted, prepend=-2) != 1).tolist(), len(wanted)]
        firsts, size = wanted.tolist(), self._row_bytes
        with reading(self._path), self._take_lock:
            for begin, end in pairwise(edges):
                self._fill(buffer[begin * size : end * size], firsts[begin])
            self._refuse_overwritten()
        return rows

    def _present_state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def _refuse_overwritten(self) -> None:
        if self._present_state() != self._state:
            raise ChangedFilesError(self._path)

    def _allocate(self, count: int) -> tuple[torch.Tensor, memoryview]:
        rows = torch.empty((count, self.shape[1]), dtype=self._dtype)
        return rows, rows.view(torch.uint8).numpy().reshape(-1).data

    def _fill(self, buffer: memoryview, first_row: int) -> None:
        position = self._offset + first_row * self._row_bytes
        while buffer:
            count = os.preadv(self._descriptor, [buffer[: 1 << 30]], position)  # macOS's limit.
            if not count:
                raise LmheadError(
                    f"{self._path} was cut off while it was being read. "
                    "Wait until it is fully written, and run this again."
                )
            buffer, position = buffer[count:], position + count
