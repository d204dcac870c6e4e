"""One head of a comparison, and the passes that need only that one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.devices import run_where_it_fits
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.features.compare.join import Shared
from lmhead_tui.features.compare.rows import ChosenRows
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import Poles, Spectrum
from lmhead_tui.spectrum.svd import poles_along

Result = TypeVar("Result")


@dataclass(frozen=True)
class Passes:
    """Where the passes run, and whom they report to."""

    device: torch.device
    progress: Progress

    def over(self, rows: Rows, job: Callable[[RowStream], Result]) -> Result:
        """Run `job` over a stream of the rows, on the device if it fits there."""
        return run_where_it_fits(job, rows, self.device, lambda notice: self.progress(notice, 0, 0))

    def advancer(self, stage: str, total: int) -> Callable[[int], None]:
        """Return a function that reports some more steps of this stage as done."""
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            self.progress(stage, done, total)

        advance(0)
        return advance

    def poles(
        self, stage: str, rows: Rows, directions: torch.Tensor, mean_row: torch.Tensor, depth: int
    ) -> Poles:
        """Find the `depth` tokens at each end of each direction."""

        def report(_: str, done: int, total: int) -> None:
            self.progress(stage, done, total)

        return self.over(rows, lambda s: poles_along(s, directions, mean_row, depth, report))


@dataclass(frozen=True, eq=False)
class Side:
    head: Rows
    spectrum: Spectrum
    shared: Shared
    followed: Sequence[int]
    """The vectors whose tokens are looked for in the other head."""

    @cached_property
    def rows(self) -> Rows:
        """The shared rows, in the join's order."""
        return ChosenRows(self.head, torch.from_numpy(self.shared.ids))

    @cached_property
    def right_vectors(self) -> torch.Tensor:
        """Return the (r, d) right vectors whose singular values are large enough to resolve."""
        return torch.from_numpy(self.spectrum.load_right_vectors()[: self.spectrum.resolved])

    @cached_property
    def singular_values(self) -> torch.Tensor:
        """Return the (r,) singular values that are large enough to resolve."""
        return torch.tensor(self.spectrum.singular_values[: self.spectrum.resolved])

    @cached_property
    def mean_row(self) -> torch.Tensor:
        """Return the head's (d,) mean row."""
        return torch.tensor(self.spectrum.mean_row, dtype=torch.float32)
