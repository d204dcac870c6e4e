"""The glitch score: measures of the weights, put on one scale and added up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.detect.glitch.agreement import RowPairs
from lmhead_tui.detect.glitch.measures import (
    FurtherMeasures,
    is_copy,
    measure_head,
    measure_inputs,
)
from lmhead_tui.detect.glitch.misreading import disagreement
from lmhead_tui.detect.glitch.result import CUT, Glitches, Reason
from lmhead_tui.detect.glitch.scale import NOTABLE, Values, deviations, shortness, stretched
from lmhead_tui.detect.glitch.unused import never_in_utf8, older_tokens
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.vocabulary.table import Vocabulary

# For a tied head. They were chosen on the labels of gpt2, gpt-neo-125m and SmolLM2-135M.
_COSINE_WEIGHT, _DISCRIMINANT_WEIGHT, _DISTANCE_WEIGHT = 0.2, 0.1, 0.35
_MOST_DISTANCE = 7.0
"""In deviations. The distance counts up to this, so that it makes no token likely by itself."""
_SURE_COSINE = 20.0
_PAST_CUT_SLOPE = 0.05
"""Keeps in order the tokens that only their cosine takes past the cut."""

# For an untied head.
_FEWEST_ROWS_PER_COLUMN = 2
"""With fewer rows per column, any two matrices agree perfectly."""


@dataclass(frozen=True)
class _Evidence:
    scores: Values
    measures: dict[Reason, Values]
    """Each is (V,), in deviations."""


def score_glitches(
    head: RowStream,
    open_embedding: Callable[[], Rows | None],
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    progress: Progress = silent,
    silenced: NDArray[np.bool_] | None = None,
) -> Glitches:
    """Scores every row of the head. docs/glitch-tokens.md gives the method.

    `silenced` masks the rows that a repair took out of use. They rank last, and set no scale.
    """
    silenced = np.zeros(len(vocabulary), np.bool_) if silenced is None else silenced
    with full_precision():
        inputs = _own_inputs(head, open_embedding())
        measured = measure_head(
            head, spectrum, vocabulary, silenced, progress, further=inputs is None
        )
        # Padding, blank rows and added rows can be many, and must not define what is usual.
        usual = older_tokens(vocabulary) & ~measured.blank & ~silenced
        usual = usual if usual.any() else ~usual
        if measured.unused_cosines is None:
            reason, scores = Reason.LOW_WPS, -deviations(spectrum.wps, usual)
        else:
            reason = Reason.LIKE_UNUSED
            scores = deviations(stretched(measured.unused_cosines), usual)
        evidence, barely_trained = _Evidence(scores, {reason: scores}), scores >= CUT
        if inputs:
            evidence = _with_inputs(evidence, inputs, head, spectrum, usual, progress)
        elif measured.further:
            evidence = _with_further(evidence, measured.further, usual)

    scores = np.where(
        measured.blank, max(CUT, evidence.scores[~silenced].max(initial=0)), evidence.scores
    )
    scores[silenced] = min(scores.min(), 0)
    codes = _reason_codes(evidence, measured.blank, barely_trained, silenced, vocabulary)
    return Glitches(scores.astype(np.float32), CUT, codes, measured.unused_cosines is not None)


def _own_inputs(head: RowStream, embedding: Rows | None) -> RowStream | None:
    """The input embedding, in blocks as small as the head's, unless it is the head over again."""
    inputs = RowStream(embedding, head.device, head.block_rows) if embedding else None
    return None if inputs is None or is_copy(inputs, head) else inputs


def _reason_codes(
    evidence: _Evidence,
    blank: NDArray[np.bool_],
    barely_trained: NDArray[np.bool_],
    silenced: NDArray[np.bool_],
    vocabulary: Vocabulary,
) -> NDArray[np.uint16]:
    codes = np.zeros(len(vocabulary), np.uint16)
    for reason, values in evidence.measures.items():
        codes[values >= NOTABLE] |= reason.value
    codes[barely_trained] |= Reason.BARELY_TRAINED.value
    codes[blank] = Reason.BLANK
    suspect = codes > 0
    codes[suspect & vocabulary.is_kind("unreachable")] |= Reason.UNREACHABLE.value
    codes[suspect & never_in_utf8(vocabulary)] |= Reason.NEVER_IN_UTF8.value
    codes[silenced] = Reason.SILENCED
    codes[vocabulary.is_kind("padding")] = Reason.PADDING
    return codes


def _with_further(
    of_cosine: _Evidence, further: FurtherMeasures, usual: NDArray[np.bool_]
) -> _Evidence:
    """Adds what else a tied head shows."""
    cosine = of_cosine.scores
    discriminant = deviations(further.toward_unused, usual)
    distance = deviations(further.distances, usual).clip(0, _MOST_DISTANCE)
    scores = (
        _COSINE_WEIGHT * cosine + _DISCRIMINANT_WEIGHT * discriminant + _DISTANCE_WEIGHT * distance
    )
    measures = {
        Reason.LIKE_UNUSED: np.maximum(cosine, discriminant),
        Reason.FAR_FROM_MEAN: distance,
    }
    # A barely trained row lies near the mean, so the sum alone would leave it under the cut. But
    # where such rows outnumber the sure glitches, they are rare words that the model can repeat.
    sure = (scores >= CUT) | (cosine >= _SURE_COSINE)
    doubtful = (cosine >= CUT) & ~sure
    likely = sure if (doubtful & usual).sum() > (sure & usual).sum() else sure | doubtful
    least = np.where(likely, CUT + _PAST_CUT_SLOPE * scores.clip(0), -np.inf)
    return _Evidence(np.maximum(scores, least), measures)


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
    misread = measures[Reason.ROWS_DISAGREE] = disagreement(
        pairs, spectrum, total(0), usual, progress
    )
    return _Evidence(total(misread), measures)
