"""Run a function over a matrix's blocks of rows, several blocks at a time, on a device."""

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.threads import thread_map

Result = TypeVar("Result")

CPU = torch.device("cpu")
_LARGEST_REUSED_BYTES = 31 << 20
_BLOCK_VALUES = {"cpu": 3 << 20, "cuda": 32 << 20}
# The upper bound keeps a block's float32 sums accurate; under the lower one products are slow.
FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 512, 8192


def default_block_rows(width: int, device: torch.device) -> int:
    """Return the number of rows in a block, for a matrix this wide on this device."""
    fitting = _BLOCK_VALUES[device.type] // width // FEWEST_BLOCK_ROWS * FEWEST_BLOCK_ROWS
    return min(max(fitting, 1024), _MOST_BLOCK_ROWS)


class RowStream:
    """A matrix's rows in blocks, each read, converted and multiplied in a worker thread.

    One worker reads while another multiplies. Threads that share one product wait for each other,
    which is slow on a busy machine, and workers do not.

    With `keep`, the first pass leaves the matrix on the device and later ones read no file.
    """

    def __init__(
        self, rows: Rows, device: torch.device, block_rows: int | None = None, keep: bool = False
    ) -> None:
        self.rows = rows
        self.device = device
        self.block_rows = block_rows or default_block_rows(rows.shape[1], device)
        self._copies = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._kept = rows.read(0, 1).new_empty(rows.shape, device=device) if keep else None
        self._filled = False
        # Once glibc has freed a large block, it keeps smaller ones for reuse. Otherwise every block
        # goes back to the system, and its pages have to be faulted in again.
        torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8)

    def map(self, function: Callable[[int, torch.Tensor], Result]) -> Generator[Result, None, None]:
        """Yield `function(first id, float32 block)` for each block in order.

        It may edit the block.
        """
        starts = range(0, self.rows.shape[0], self.block_rows)
        yield from thread_map(lambda start: function(start, self._block(start)), starts)
        self._filled = True

    def __iter__(self) -> Iterator[tuple[int, torch.Tensor]]:
        """Yield each (first id, float32 block), for work that is too light to need the workers."""
        return self.map(lambda start, block: (start, block))

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """The float32 rows at `ids`, as a tensor of the caller's own."""
        if self._kept is not None and self._filled:
            return self._kept[ids.to(self.device)].float()
        return self._upload(self.rows.take(ids.cpu())).to(torch.float32, copy=True)

    def sample(self, count: int) -> torch.Tensor:
        """About `count` evenly spread rows, with zero for whatever is not finite."""
        rows = self.rows.shape[0]
        return self.take(torch.arange(0, rows, max(rows // count, 1))).nan_to_num_(0, 0, 0)

    def _block(self, start: int) -> torch.Tensor:
        stop = start + self.block_rows
        if self._kept is None:
            stored = self._upload(self.rows.read(start, stop))
        else:
            stored = self._kept[start:stop]
            if not self._filled:
                stored.copy_(self._upload(self.rows.read(start, stop)))
        return stored.to(torch.float32, copy=True)

    def _upload(self, rows: torch.Tensor) -> torch.Tensor:
        if self._copies is None:
            return rows
        # Copy from pinned memory on a second CUDA stream, so that the copy overlaps the products.
        # Select the card first, or leaving the stream would also start CUDA on card 0.
        with torch.cuda.device(self.device), torch.cuda.stream(self._copies):
            rows = rows.pin_memory().to(self.device, non_blocking=True)
        self._copies.synchronize()
        # Without this, the allocator could reuse the block while the main stream is reading it.
        rows.record_stream(torch.cuda.current_stream(self.device))
        return rows
