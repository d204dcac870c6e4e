"""Two heads as matrices that the spectrum's passes can stream. None is ever held whole."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint.rows import Rows


@dataclass(frozen=True)
class ChosenRows:
    """Row i is row `ids[i]` of the head."""

    head: Rows
    ids: torch.Tensor

    @property
    def shape(self) -> tuple[int, int]:
        """Return the number of chosen rows, and their width."""
        return len(self.ids), self.head.shape[1]

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Read the chosen rows from `start` up to `stop`."""
        return self.head.take(self.ids[start:stop])

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Read the chosen rows at these positions."""
        return self.head.take(self.ids[ids])


@dataclass(frozen=True)
class CombinedRows:
    """Row i is made from row i of each of two matrices."""

    a: Rows
    b: Rows
    combine: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    shape: tuple[int, int]

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Read and combine the rows from `start` up to `stop`."""
        return self.combine(self.a.read(start, stop).float(), self.b.read(start, stop).float())

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Read and combine the rows with these ids."""
        return self.combine(self.a.take(ids).float(), self.b.take(ids).float())


def side_by_side(a: Rows, b: Rows) -> Rows:
    shape = a.shape[0], a.shape[1] + b.shape[1]
    return CombinedRows(a, b, lambda *blocks: torch.cat(blocks, 1), shape)


def subtracted(a: Rows, b: Rows, mean_row: torch.Tensor) -> Rows:
    """B - A, with `mean_row` taken off every row."""
    return CombinedRows(a, b, lambda left, right: (right - left).sub_(mean_row), a.shape)
