"""One pass over the head, and over an untied input embedding, for what every rule needs of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.threads import at_most_threads, thread_map
from lmhead_tui.progress import Progress

Ids = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]

_BLOCK_VALUES = 1 << 19  # Small enough to stay in the processor's cache.
_SAMPLE_ROWS = 2048
_SKETCH_COLUMNS = 16
_SEARCHED_AT_ONCE = 1 << 22
_BFLOAT16_ROUNDING = 2**-8


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Rows
    finite: Mask
    sketch: Floats
    """(V, 16): a random projection, in which rows that are nearly equal stay so."""
    original: Mask
    """The finite rows of the tokens that the model began with."""
    mean: Floats
    """This is the (d,) mean of the original rows."""
    sample_ids: Ids
    sample: Floats
    """(n, d): some of those rows, evenly spread."""
    spread: float
    """Their median distance from the mean. It is the unit of every threshold on rows."""

    def take(self, ids: Ids) -> Floats:
        """Read the rows with these ids as float32, with NaN and Inf as zero."""
        return _take(self.rows, ids)

    def blocks(self) -> Iterator[tuple[Ids, Floats]]:
        """Every row with its id, a few at a time. Those with NaN or Inf are zero."""
        # torch's idle threads spin, and would take the cores from the caller's numpy products.
        with at_most_threads(1):
            for span in _spans(self.rows):
                rows = self.rows.read(span.start, span.stop).float().numpy()
                finite = self.finite[span]
                held = rows if finite.all() else np.where(finite[:, None], rows, 0)
                yield np.arange(span.start, span.stop), held

    @full_precision()
    def nearest(self, ids: Ids, among: Mask) -> Ids:
        """For each id, another row that is the nearest one if any is very near."""
        sketch = torch.from_numpy(self.sketch)
        squares = sketch.square().sum(1).masked_fill(torch.from_numpy(~among), torch.inf)
        found = [torch.zeros(0, dtype=torch.long)]
        for batch in torch.from_numpy(ids).split(max(1, _SEARCHED_AT_ONCE // len(sketch))):
            distances = torch.addmm(squares, sketch[batch], sketch.T, alpha=-2)
            distances[torch.arange(len(batch)), batch] = torch.inf
            found.append(torch.from_numpy(distances.numpy().argmin(1)))
        return torch.cat(found).numpy()


@full_precision()
def survey(rows: Rows, original: Mask, progress: Progress) -> Matrix:
    count, width = rows.shape
    seeded = torch.Generator().manual_seed(0)
    projection = torch.randn(width, _SKETCH_COLUMNS, generator=seeded)
    sketch, counted = torch.empty(count, _SKETCH_COLUMNS), torch.from_numpy(original.copy())
    finite = torch.ones(count, dtype=torch.bool)

    def measure(span: slice) -> tuple[int, torch.Tensor]:
        block = rows.read(span.start, span.stop).float()
        sketch[span] = block @ projection
        # NaN and Inf spread to the sketch, so only a block that shows some is searched.
        if not sketch[span].isfinite().all():
            finite[span] = block.isfinite().all(1)
            counted[span] &= finite[span]
            sketch[span].nan_to_num_(0, 0, 0)
        return span.stop, (block if counted[span].all() else block[counted[span]]).sum(0)

    total = torch.zeros(width, dtype=torch.float64)
    for done, part in thread_map(measure, _spans(rows)):
        total += part
        progress("Diagnosing", done, count)
    usual = np.flatnonzero(counted.numpy())
    mean = total.float() / max(len(usual), 1)
    sample = _take(rows, sample_ids := evenly(usual, _SAMPLE_ROWS))
    distances = lengths(sample - mean.numpy())
    spread = float(np.median(distances)) if len(distances) else 0.0
    sketch -= mean @ projection
    return Matrix(
        rows,
        finite.numpy(),
        sketch.numpy(),
        counted.numpy(),
        mean.numpy(),
        sample_ids,
        sample,
        spread,
    )


def differing_rows(first: Rows, second: Rows, tolerance: float) -> Ids:
    """Rows that differ by more than this share of their length, and by more than rounding."""

    def differ(span: slice) -> torch.Tensor:
        one, other = first.read(span.start, span.stop), second.read(span.start, span.stop)
        if one.dtype == other.dtype and torch.equal(one, other):
            return torch.zeros(len(one), dtype=torch.bool)
        one, other = one.float(), other.float()
        if tolerance:
            return (one - other).norm(dim=1) > tolerance * one.norm(dim=1)
        return ~torch.isclose(one, other, _BFLOAT16_ROUNDING, 1e-7, equal_nan=True).all(1)

    return np.flatnonzero(torch.cat(list(thread_map(differ, _spans(first)))).numpy())


def evenly(ids: Ids, most: int) -> Ids:
    """Return at most `most` of the ids, evenly spaced."""
    return ids[np.linspace(0, len(ids) - 1, min(most, len(ids)), dtype=np.intp)]


def batches(ids: Ids) -> list[Ids]:
    """Split ids into batches whose rows take little memory."""
    return [ids[start : start + _SAMPLE_ROWS] for start in range(0, len(ids), _SAMPLE_ROWS)]


def lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _take(rows: Rows, ids: Ids) -> Floats:
    if not len(ids):
        return np.zeros((0, rows.shape[1]), np.float32)
    return rows.take(torch.from_numpy(ids)).float().nan_to_num(0, 0, 0).numpy()


def _spans(rows: Rows) -> list[slice]:
    count, width = rows.shape
    step = max(_BLOCK_VALUES // width, 64)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
