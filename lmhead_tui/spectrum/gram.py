"""The first pass: WᵀW in float64 from float32 products, and its eigenvectors."""

from collections.abc import Callable

import torch

from lmhead_tui.compute.kernel import Tile, upper_gram
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import at_most_threads
from lmhead_tui.errors import LmheadError

_SHIFT_SAMPLE = 1024
_SMALLEST_MEAN_SQUARE = 1e-28
"""Below this, the squares along the weaker vectors fall out of float32's range."""
_COLUMNS_PER_EIGH_THREAD = 512


def gram_and_mean(
    stream: RowStream, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Give WᵀW (d, d), of which only the upper triangle is valid, and the mean row (d,).

    Rows share a large mean that would swamp the float32 sums, so an estimate of it, the shift,
    is taken off every block and its terms are added back in float64.
    """
    count, width = stream.rows.shape
    shift = stream.sample(_SHIFT_SAMPLE).mean(0)

    def sums(
        start: int, block: torch.Tensor
    ) -> tuple[int, torch.Tensor, list[tuple[Tile, torch.Tensor]]]:
        tiles = upper_gram(block.sub_(shift))
        return len(block), torch.stack([block.sum(0), block.square_().sum(0)]), tiles

    gram = torch.zeros(width, width, dtype=torch.float64, device=stream.device)
    total, squares = moments = gram.new_zeros(2, width)
    for done, block_moments, tiles in stream.map(sums):
        moments += block_moments
        for tile, products in tiles:
            gram[tile].add_(products)
        advance(done)
    # Checked only now: reading a value inside the loop would make it wait for a card.
    if not moments.isfinite().all():
        raise _not_finite(stream)
    shift = shift.double()
    gram.addr_(shift, shift, alpha=count).addr_(shift, total).addr_(total, shift)
    # Replace the products' diagonal: a running sum of squares rounds down more often than up.
    gram.diagonal().copy_(squares + shift * (2 * total + count * shift))
    if gram.trace() < _SMALLEST_MEAN_SQUARE * count * width and stream.sample(_SHIFT_SAMPLE).any():
        raise LmheadError(
            "The head's values are too small to square in float32, so it cannot be a working "
            "model's. It may be stored with a scale that lmhead does not know, or be damaged."
        )
    if gram.trace() <= 0:
        raise LmheadError(
            "The head is all zeros, so it was never trained or never saved. "
            "If the real head is another tensor, name it with --tensor."
        )
    return gram, shift + total / count


def right_vectors(gram: torch.Tensor, count: int, free_cores: int = 1) -> torch.Tensor:
    """Give the `count` leading eigenvectors of `gram`'s upper triangle, as float32 rows."""
    # eigh's threads synchronise thousands of times, so one without a free core stalls them all.
    useful = max(min(len(gram) // _COLUMNS_PER_EIGH_THREAD, free_cores), 1)
    with at_most_threads(useful):
        vectors: torch.Tensor = torch.linalg.eigh(gram.T, UPLO="L").eigenvectors
    return vectors.T[-count:].float().flip(0).contiguous()


def _not_finite(stream: RowStream) -> LmheadError:
    cause = "values too large to square in float32"
    for start in range(0, stream.rows.shape[0], stream.block_rows):
        finite = stream.rows.read(start, start + stream.block_rows).float().isfinite().all(1)
        if not finite.all():
            cause = f"NaN or Inf, first in row {start + int((~finite).nonzero()[0])}"
            break
    return LmheadError(
        f"The head holds {cause}. Training diverged or the file is damaged: "
        "try an earlier checkpoint, or download it again."
    )
