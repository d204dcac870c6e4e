"""The glitch score: measures of the weights, put on one scale and added up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.devices import CPU
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.detect.glitch.agreement import RowPairs
from lmhead_tui.detect.glitch.measures import is_copy, measure_head, measure_inputs
from lmhead_tui.detect.glitch.misreading import CloserLook
from lmhead_tui.detect.glitch.result import CUT, Glitches, Reason
from lmhead_tui.detect.glitch.scale import NOTABLE, Values, deviations, shortness, stretched
from lmhead_tui.detect.glitch.unused import never_in_utf8, older_tokens
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.vocabulary.table import Vocabulary

_SEED_SHARE, _KINSHIP_WEIGHT, _ROUNDS = 0.01, 0.5, 2
_FEWEST_ROWS_PER_COLUMN = 2
"""With fewer, any two matrices agree perfectly."""


@dataclass(frozen=True)
class _Evidence:
    scores: Values
    measures: dict[Reason, Values]
    """Each is (V,), in deviations."""


def score_glitches(
    head: RowStream | Rows,
    open_embedding: Callable[[], Rows | None],
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    device: torch.device | None = None,
    progress: Progress = silent,
) -> Glitches:
    """Scores every row of the head. docs/glitch-tokens.md gives the method."""
    padding = vocabulary.is_kind("padding")
    outputs = head if isinstance(head, RowStream) else RowStream(head, device or CPU)
    device = outputs.device
    with full_precision(device):
        measured = measure_head(outputs, spectrum, vocabulary, progress)
        # Padding, blank rows and added rows can be many, and must not define what is usual.
        usual = older_tokens(vocabulary) & ~measured.blank
        usual = usual if usual.any() else ~usual
        if measured.unused_cosines is None:
            reason, scores = Reason.LOW_WPS, -deviations(spectrum.wps, usual)
        else:
            reason, scores = (
                Reason.LIKE_UNUSED,
                deviations(stretched(measured.unused_cosines), usual),
            )
        evidence = _Evidence(scores, {reason: scores})
        embedding = open_embedding()
        inputs = RowStream(embedding, device, outputs.block_rows) if embedding else None
        if inputs and not is_copy(inputs, outputs):
            evidence = _with_inputs(evidence, inputs, outputs, spectrum, usual, progress)

    codes = np.zeros(len(padding), np.uint16)
    for reason, values in evidence.measures.items():
        codes[values >= NOTABLE] |= reason.value
    codes[measured.blank] = Reason.BLANK
    suspect = codes > 0
    codes[suspect & vocabulary.is_kind("unreachable")] |= Reason.UNREACHABLE.value
    codes[suspect & never_in_utf8(vocabulary)] |= Reason.NEVER_IN_UTF8.value
    codes[padding] = Reason.PADDING
    scores = np.where(measured.blank, max(CUT, evidence.scores.max()), evidence.scores)
    return Glitches(scores.astype(np.float32), CUT, codes, measured.unused_cosines is not None)


def _with_inputs(
    of_head: _Evidence,
    embedding: RowStream,
    head: RowStream,
    spectrum: Spectrum,
    usual: NDArray[np.bool_],
    progress: Progress,
) -> _Evidence:
    """Adds what the input embedding of an untied model shows."""
    inputs = measure_inputs(embedding, progress)
    short = shortness(inputs.lengths, usual)
    measures = of_head.measures | {Reason.SHORT_INPUT: short}

    def total(misreading: Values | float) -> Values:
        # Untrained rows can agree perfectly, so the input row only ever adds to the score.
        # The sum of two deviations spreads √2 times as far as one.
        return (of_head.scores + np.maximum(misreading, short)) / np.sqrt(2.0)

    if usual.sum() < _FEWEST_ROWS_PER_COLUMN * max(head.rows.shape[1], embedding.rows.shape[1]):
        return _Evidence(total(0), measures)

    mean_output = torch.tensor(spectrum.mean_row).to(inputs.mean_row)
    pairs = RowPairs(embedding, head, inputs.mean_row, mean_output)
    look = CloserLook(pairs, spectrum, total(0), usual, progress)
    disagreement = measures[Reason.ROWS_DISAGREE] = look.disagreement()
    scores = total(disagreement)
    # Untrained rows are found already. The tokens just under them show what misread ones share.
    trained = np.flatnonzero(usual & (scores < CUT))
    for _ in range(_ROUNDS):
        seeds = trained[np.argsort(-scores[trained])[: 1 + int(_SEED_SHARE * len(trained))]]
        kinship = measures[Reason.LIKE_SUSPECTS] = look.kinship(seeds)
        scores = total(disagreement + _KINSHIP_WEIGHT * kinship)
    return _Evidence(scores, measures)
