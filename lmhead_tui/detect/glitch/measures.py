"""One pass over the weights that takes every measure the glitch score needs."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.detect.glitch.agreement import shared_directions
from lmhead_tui.detect.glitch.unused import unused_direction
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.coherence import inverse_or_zero
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.spectrum.stream import RowStream
from lmhead_tui.vocabulary.table import Vocabulary

_SAMPLE_ROWS = 1024
_BLANK_SHARE = 0.05
"""Of the median row's distance from the mean row."""
_COPY_COSINE = 0.5


@dataclass(frozen=True)
class Measures:
    """Every array is finite, and (V,) unless it says otherwise."""

    blank: NDArray[np.bool_]
    """Rows at zero or at the mean row, which is how new tokens are filled in."""
    unused_cosines: NDArray[np.float32] | None
    """None if the head shows no unused rows."""
    agreements: NDArray[np.float32] | None
    """(2, V), cosines and slopes. None, like `input_lengths`, for a tied head."""
    input_lengths: NDArray[np.float32] | None


def measure(
    head: RowStream,
    embedding: RowStream | None,
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    progress: Progress,
) -> Measures:
    count = head.rows.shape[0]
    mean_row = torch.tensor(spectrum.mean_row, dtype=torch.float32, device=head.device)
    lengths = torch.tensor(spectrum.row_lengths, device=head.device)
    sample = torch.arange(0, count, max(count // _SAMPLE_ROWS, 1))
    outputs = head.take(sample)
    blank_radius = _BLANK_SHARE * float((outputs - mean_row).norm(dim=1).median())
    unused = unused_direction(head, vocabulary, spectrum.wps, mean_row, blank_radius)

    shared = None
    if embedding:
        inputs = embedding.take(sample).nan_to_num_(0, 0, 0)
        mean_input = inputs.mean(0)
        if not _is_copy(inputs - mean_input, outputs - mean_row):
            shared = shared_directions(head, embedding, mean_input, spectrum, progress)

    along_unused, distances, input_lengths = mean_row.new_zeros(3, count)
    agreements = mean_row.new_zeros(2, count)

    def measure_block(start: int, block: torch.Tensor) -> int:
        stop = start + len(block)
        if unused is not None:
            along_unused[start:stop] = block @ unused
        distances[start:stop] = block.sub_(mean_row).norm(dim=1)
        if embedding and shared:
            rows = embedding.take(torch.arange(start, stop))
            input_lengths[start:stop] = rows.norm(dim=1).nan_to_num_(0, 0)
            agreements[:, start:stop] = shared.agreement(rows.sub_(mean_input), block)
        return stop

    for done in head.map(measure_block):
        progress("Ranking glitch tokens", done, count)
    cosines = along_unused * inverse_or_zero(lengths)
    return Measures(
        blank=((lengths <= blank_radius) | (distances < blank_radius)).cpu().numpy(),
        unused_cosines=None if unused is None else cosines.cpu().numpy(),
        agreements=agreements.cpu().numpy() if shared else None,
        input_lengths=input_lengths.cpu().numpy() if shared else None,
    )


def _is_copy(inputs: torch.Tensor, outputs: torch.Tensor) -> bool:
    """Tied weights are often stored twice, even at two precisions. Untied ones give about 0."""
    if inputs.shape != outputs.shape:
        return False
    return float(torch.cosine_similarity(inputs, outputs).median()) > _COPY_COSINE
