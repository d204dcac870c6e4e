"""The changes that an adapter makes to a head or an embedding, applied as rows are read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.scaled_rows import ScaledRows

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class _ComputedRows:
    shape: tuple[int, int]
    compute: Callable[[torch.Tensor], torch.Tensor]

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Compute the rows from start to stop."""
        return self.compute(torch.arange(start, max(start, min(stop, self.shape[0]))))

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Compute the rows at these ids."""
        return self.compute(ids.cpu())


def resized(rows: Rows, count: int) -> Rows:
    """The first `count` rows. New ones are the mean row, which is where transformers puts them."""
    held, width = rows.shape
    if count <= held:
        return rows if count == held else _ComputedRows((count, width), rows.take)
    mean = (torch.stack([one.double().sum(0) for one in _blocks(rows)]).sum(0) / held).float()

    def take(ids: torch.Tensor) -> torch.Tensor:
        return torch.where(ids[:, None] < held, rows.take(ids.clamp(max=held - 1)), mean)

    return _ComputedRows((count, width), take)


def plus_product(rows: Rows, left: torch.Tensor, right: torch.Tensor) -> Rows:
    """`rows + left @ right`, for a `left` of shape (V, r) and a `right` of shape (r, d)."""
    return _ComputedRows(rows.shape, lambda ids: rows.take(ids).float().addmm(left[ids], right))


def with_row_lengths(rows: Rows, lengths: torch.Tensor) -> Rows:
    """Each row scaled to its length among the (V,) `lengths`, as DoRA does to a head."""
    present = torch.cat([block.norm(dim=1) for block in _blocks(rows)])
    return ScaledRows(rows, (lengths / present)[:, None], (1, rows.shape[1]))


def with_column_lengths(rows: Rows, lengths: torch.Tensor) -> Rows:
    """Each column scaled to its length among the (d,) `lengths`, as DoRA does to an embedding."""
    present = torch.stack([block.norm(dim=0) for block in _blocks(rows)]).norm(dim=0)
    return ScaledRows(rows, (lengths / present)[None], (rows.shape[0], 1))


def with_replaced(rows: Rows, ids: list[int], replacements: torch.Tensor) -> Rows:
    """The rows with those at `ids` replaced by the rows of `replacements`."""
    places = torch.full(rows.shape[:1], -1)
    places[ids] = torch.arange(len(ids))

    def take(wanted: torch.Tensor) -> torch.Tensor:
        taken, found = rows.take(wanted).to(torch.float32, copy=True), places[wanted]
        taken[found >= 0] = replacements[found[found >= 0]]
        return taken

    return _ComputedRows(rows.shape, take)


def _blocks(rows: Rows) -> Iterator[torch.Tensor]:
    for start in range(0, rows.shape[0], _ROWS_AT_ONCE):
        yield rows.read(start, start + _ROWS_AT_ONCE)
