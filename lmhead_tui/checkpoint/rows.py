"""A matrix that is read a block of rows at a time."""

from dataclasses import dataclass
from typing import Protocol

import torch


class Rows(Protocol):
    """Results are CPU tensors of any floating dtype, never to be written to. Thread-safe."""

    @property
    def shape(self) -> tuple[int, int]: ...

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
        return self.matrix.shape[0], self.matrix.shape[1]

    def read(self, start: int, stop: int) -> torch.Tensor:
        return self.matrix[start:stop].detach().cpu()

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        return self.matrix.detach()[ids.to(self.matrix.device)].cpu()
