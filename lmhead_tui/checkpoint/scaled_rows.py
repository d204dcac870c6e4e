"""Rows that are multiplied by a grid of scales as they are read."""

from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint.rows import Rows


@dataclass(frozen=True)
class ScaledRows:
    """Cell (r, c) is `values[r, c] * scales[r // block[0], c // block[1]]`, in float32 or wider."""

    values: Rows
    scales: torch.Tensor
    block: tuple[int, int]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.values.shape

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Return the scaled rows from start to stop."""
        values = self.values.read(start, stop)
        return self._scale(values, torch.arange(start, start + len(values)))

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the scaled rows at these ids."""
        return self._scale(self.values.take(ids), ids.cpu())

    def _scale(self, values: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        scales = self.scales if len(self.scales) == 1 else self.scales[ids // self.block[0]]
        if scales.shape[1] > 1:
            scales = scales.repeat_interleave(self.block[1], dim=1)[:, : self.shape[1]]
        wide = torch.float64 if values.dtype == torch.float64 else torch.float32
        return values.to(wide, copy=True).mul_(scales)
