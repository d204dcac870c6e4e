"""The first pass: WᵀW in float64 from float32 products, and its eigenvectors."""

from collections.abc import Callable

import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.spectrum.stream import RowStream

_SHIFT_SAMPLE = 1024
_PANEL_COLUMNS = {"cpu": 256, "cuda": 1024}
_COLUMNS_PER_EIGH_THREAD = 1024


def gram_and_mean(
    stream: RowStream, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """WᵀW (d, d), of which only the upper triangle is valid, and the mean row (d,).

    Rows share a large mean that would swamp the float32 sums, so an estimate of it is taken
    off every block and its terms are added back in float64.
    """
    count, width = stream.rows.shape
    sample = torch.arange(0, count, max(count // _SHIFT_SAMPLE, 1))
    shift = stream.take(sample).nan_to_num_(0, 0, 0).mean(0)
    gram = torch.zeros(width, width, dtype=torch.float64, device=stream.device)
    total = gram.new_zeros(width)
    panel = _PANEL_COLUMNS[stream.device.type]
    for start, block in stream:
        total += block.sub_(shift).sum(0)
        for left in range(0, width, panel):
            gram[left : left + panel, left:] += block[:, left : left + panel].T @ block[:, left:]
        if not gram.trace().isfinite():
            raise _not_finite(start, block)
        advance(len(block))
    shift = shift.double()
    gram.addr_(shift, total).addr_(total + count * shift, shift)
    if gram.trace() <= 0:
        raise LmheadError(
            "The head is all zeros, so it was never trained or never saved. "
            "If the real head is another tensor, name it with --tensor."
        )
    return gram, shift + total / count


def right_vectors(gram: torch.Tensor, count: int) -> torch.Tensor:
    """The `count` leading eigenvectors of `gram`'s upper triangle, as float32 rows."""
    threads = torch.get_num_threads()
    # Its threads meet thousands of times; on a busy machine that costs more than they save.
    torch.set_num_threads(min(threads, max(len(gram) // _COLUMNS_PER_EIGH_THREAD, 1)))
    try:
        vectors: torch.Tensor = torch.linalg.eigh(gram, UPLO="U").eigenvectors
    finally:
        torch.set_num_threads(threads)
    return vectors.T[-count:].float().flip(0).contiguous()


def _not_finite(start: int, block: torch.Tensor) -> LmheadError:
    bad_rows = (~block.isfinite()).any(1).nonzero()
    cause = (
        f"NaN or Inf, first in row {start + int(bad_rows[0])}"
        if len(bad_rows)
        else "values too large to square in float32"
    )
    return LmheadError(
        f"The head holds {cause}. Training diverged or the file is damaged: "
        "try an earlier checkpoint, or download it again."
    )
