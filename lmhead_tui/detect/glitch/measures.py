"""One pass over each matrix, for the measures that every token gets."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.detect.glitch.head_alone import reference_of
from lmhead_tui.detect.glitch.unused import older_tokens, unused_row
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.coherence import inverse_or_zero
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.vocabulary.table import Vocabulary

_SAMPLE_ROWS = 512
_BLANK_SHARE = 0.05
"""A row this near zero or the mean row is blank.

The unit is the median row's distance from the mean row.
"""
_NEW_ROW_SHARE = 0.25
"""An added row under this share of the median length may be new.

Trained rows have half or more, and small random ones a sixth.
"""
_COPY_COSINE = 0.5


@dataclass(frozen=True)
class FurtherMeasures:
    """The measures that only a tied head needs, each (V,)."""

    distances: NDArray[np.float32]
    """Each row's distance from the mean row of the older tokens."""
    toward_unused: NDArray[np.float32]


@dataclass(frozen=True)
class HeadMeasures:
    blank: NDArray[np.bool_]
    """(V,). Rows near zero or at the mean row, which is how new tokens are filled in."""
    unused_cosines: NDArray[np.float32] | None
    """(V,), or None if the head shows no unused rows."""
    further: FurtherMeasures | None
    """None unless they were asked for and the head shows unused rows."""


@dataclass(frozen=True)
class InputMeasures:
    """The measures of the input embedding, in which a row that is not finite counts as zero."""

    lengths: NDArray[np.float32]
    """(V,)"""
    mean_row: torch.Tensor


def measure_head(
    head: RowStream,
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    silenced: NDArray[np.bool_],
    progress: Progress,
    *,
    further: bool,
) -> HeadMeasures:
    """Find the blank rows, and measure how far each row leans toward the unused ones."""
    mean_row = torch.tensor(spectrum.mean_row, dtype=torch.float32, device=head.device)
    lengths = torch.tensor(spectrum.row_lengths, device=head.device)
    blank_radius = _BLANK_SHARE * float((head.sample(_SAMPLE_ROWS) - mean_row).norm(dim=1).median())
    older = older_tokens(vocabulary) & ~silenced
    unused = unused_row(head, vocabulary, silenced, spectrum.wps, mean_row, blank_radius)
    reference = None
    if further and unused is not None and older.any():
        reference = reference_of(head, older, unused)
    direction = None if unused is None else unused / unused.norm()
    along_unused, from_mean = mean_row.new_zeros(2, len(lengths))
    by_reference = mean_row.new_zeros(2, len(lengths))

    def measure_block(start: int, block: torch.Tensor) -> int:
        ids = slice(start, start + len(block))
        if direction is not None:
            along_unused[ids] = block @ direction
        from_mean[ids] = block.sub_(mean_row).norm(dim=1)
        if reference:
            by_reference[0, ids] = block.sub_(reference.centre - mean_row).norm(dim=1)
            by_reference[1, ids] = block @ reference.discriminant
        return start + len(block)

    for done in head.map(measure_block):
        progress("Ranking glitch tokens", done, len(lengths))
    blank = ((lengths <= blank_radius) | (from_mean < blank_radius)).cpu().numpy()
    if older.any():
        short = spectrum.row_lengths < _NEW_ROW_SHARE * np.median(spectrum.row_lengths[older])
        # Weight decay shortens unused rows too, but a random row does not point their way.
        blank |= short & ~older & (along_unused.abs() < lengths / 2).cpu().numpy()
    cosines = along_unused * inverse_or_zero(lengths)
    return HeadMeasures(
        blank=blank,
        unused_cosines=None if unused is None else cosines.cpu().numpy(),
        further=FurtherMeasures(*by_reference.cpu().numpy()) if reference else None,
    )


def measure_inputs(embedding: RowStream, progress: Progress) -> InputMeasures:
    """Measure the length of each row of the input embedding, and its mean row."""
    count, width = embedding.rows.shape
    lengths = torch.zeros(count, device=embedding.device)
    total = torch.zeros(width, device=embedding.device)

    def measure_block(start: int, block: torch.Tensor) -> tuple[int, torch.Tensor]:
        norms = block.norm(dim=1)
        lengths[start : start + len(block)] = norms.nan_to_num(0, 0)
        finite = norms.isfinite()
        return start + len(block), (block if finite.all() else block[finite]).sum(0)

    for done, part in embedding.map(measure_block):
        total += part
        progress("Reading the input embedding", done, count)
    return InputMeasures(lengths.cpu().numpy(), total / count)


def is_copy(embedding: RowStream, head: RowStream) -> bool:
    """Tell whether the embedding is a copy of the head.

    Tied weights are often stored twice, even at two precisions. Untied ones have cosines near 0.
    """
    if embedding.rows.shape != head.rows.shape:
        return False
    samples = embedding.sample(_SAMPLE_ROWS), head.sample(_SAMPLE_ROWS)
    inputs, outputs = (rows - rows.mean(0) for rows in samples)
    return float(torch.cosine_similarity(inputs, outputs).median()) > _COPY_COSINE
