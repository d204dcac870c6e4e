"""Blocks of rows on a device, each read while the one before is being multiplied."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from lmhead_tui.checkpoint.rows import Rows

_BLOCK_VALUES = {"cpu": 6 << 20, "cuda": 64 << 20}
# The upper bound keeps a block's float32 sums accurate; under the lower one products are slow.
FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 512, 16384


def default_block_rows(width: int, device: torch.device) -> int:
    fitting = _BLOCK_VALUES[device.type] // width // FEWEST_BLOCK_ROWS * FEWEST_BLOCK_ROWS
    return min(max(fitting, FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)


class RowStream:
    """Iterating gives (first id, float32 block). A block is scratch, valid until the next one.

    With `keep`, the first pass leaves the matrix on the device and later passes read no file.
    """

    def __init__(
        self, rows: Rows, device: torch.device, block_rows: int | None = None, keep: bool = False
    ) -> None:
        self.rows = rows
        self.device = device
        self.block_rows = block_rows or default_block_rows(rows.shape[1], device)
        self._keep = keep
        self._kept: torch.Tensor | None = None
        self._copies = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __iter__(self) -> Iterator[tuple[int, torch.Tensor]]:
        count, width = self.rows.shape
        scratch = torch.empty(
            min(self.block_rows, count), width, dtype=torch.float32, device=self.device
        )
        starts = range(0, count, self.block_rows)
        stored = self._read(starts) if self._kept is None else self._kept.split(self.block_rows)
        for start, block in zip(starts, stored, strict=True):
            yield start, scratch[: len(block)].copy_(block)

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """The float32 rows at `ids`, as a tensor of the caller's own."""
        if self._kept is not None:
            return self._kept[ids.to(self.device)].float()
        return self.rows.take(ids.cpu()).to(self.device).to(torch.float32, copy=True)

    def _read(self, starts: range) -> Iterator[torch.Tensor]:
        kept = None
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._upload, 0)
            for start in starts:
                block = ahead.result()
                if start != starts[-1]:
                    ahead = reader.submit(self._upload, start + self.block_rows)
                if self._copies is not None:
                    block.record_stream(torch.cuda.current_stream(self.device))
                if self._keep:
                    kept = block.new_empty(self.rows.shape) if kept is None else kept
                    kept[start : start + len(block)] = block
                yield block
        self._kept = kept

    def _upload(self, start: int) -> torch.Tensor:
        block = self.rows.read(start, start + self.block_rows)
        if self._copies is None:
            return block
        # A pinned copy on a stream of its own overlaps the products on the main one.
        with torch.cuda.stream(self._copies):
            block = block.pin_memory().to(self.device, non_blocking=True)
        self._copies.synchronize()
        return block
