"""A matrix that is read a block of rows at a time."""

from dataclasses import dataclass
from typing import Protocol

import torch


class Rows(Protocol):
    """A thread-safe matrix.

    It returns CPU tensors of any floating dtype, never to be written to.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Rows start to stop, where stop may lie past the end."""

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """The rows at the one-dimensional `ids`, in that order."""


@dataclass(frozen=True)
class TensorRows:
    """A matrix that is already in memory, on any device."""

    matrix: torch.Tensor

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.matrix.shape[0], self.matrix.shape[1]

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Return the rows from start to stop, on the CPU."""
        return self.matrix[start:stop].detach().cpu()

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the rows at these ids, on the CPU."""
        return self.matrix.detach()[ids.to(self.matrix.device)].cpu()
