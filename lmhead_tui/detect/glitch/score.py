"""The glitch score: measures of the weights, put on one scale and added up."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.detect.glitch.measures import Measures, measure
from lmhead_tui.detect.glitch.result import CUT, Glitches, Reason
from lmhead_tui.detect.glitch.unused import never_in_utf8
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.precision import full_precision
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.spectrum.stream import RowStream
from lmhead_tui.vocabulary.table import Vocabulary

_NOTABLE = 3.0
"""A measure this many deviations out is named in the reason. Halving the input row equals it."""
_MOST_HALVINGS = 10
_RESOLUTION = 1e-6
_MAD_TO_STD = 1.4826


def score_glitches(
    head: Rows,
    open_embedding: Callable[[], Rows | None],
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    device: torch.device,
    progress: Progress = silent,
) -> Glitches:
    """Scores every row of the head. docs/glitch-score.md gives the method."""
    embedding = open_embedding()
    with full_precision(device):
        measures = measure(
            RowStream(head, device),
            None if embedding is None else RowStream(embedding, device),
            spectrum,
            vocabulary,
            progress,
        )
    padding = vocabulary.is_kind("padding")
    # Padding and blank rows can be most of a head, and must not define what is usual.
    usual = ~(padding | measures.blank)
    scores, reasons = _weigh(measures, spectrum.wps, usual if usual.any() else ~usual)
    scores[measures.blank] = max(CUT, scores.max())

    codes = np.zeros(len(scores), np.uint8)
    for reason, holds in reasons.items():
        codes[holds] |= reason.value
    codes[measures.blank] = Reason.BLANK
    suspect = codes > 0
    codes[suspect & vocabulary.is_kind("unreachable")] |= Reason.UNREACHABLE.value
    codes[suspect & never_in_utf8(vocabulary)] |= Reason.NEVER_IN_UTF8.value
    codes[padding] = Reason.PADDING
    return Glitches(scores.astype(np.float32), CUT, codes)


def _weigh(
    measures: Measures, wps: NDArray[np.float32], usual: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], dict[Reason, NDArray[np.bool_]]]:
    """The scores, and for each reason the tokens that it holds for."""
    if measures.unused_cosines is None:
        scores = -_deviations(wps, usual)
        reasons = {Reason.LOW_WPS: scores >= _NOTABLE}
    else:
        scores = _deviations(_stretched(measures.unused_cosines), usual)
        reasons = {Reason.LIKE_UNUSED: scores >= _NOTABLE}
    if measures.agreements is None or measures.input_lengths is None:
        return scores, reasons

    cosines, slopes = measures.agreements
    agreement = _deviations(_stretched(cosines), usual) + _deviations(slopes, usual)
    disagreement = -_deviations(agreement, usual)
    shortness = _NOTABLE * _halvings(measures.input_lengths, usual)
    reasons[Reason.ROWS_DISAGREE] = disagreement >= _NOTABLE
    reasons[Reason.SHORT_INPUT] = shortness >= _NOTABLE
    # Untrained rows can agree perfectly, so the input row only ever adds to the score.
    # The sum of two deviations spreads √2 times as far as one.
    return (scores + np.maximum(disagreement, shortness)) / np.sqrt(2), reasons


def _stretched(cosines: NDArray[np.float32]) -> NDArray[np.float64]:
    """Fisher's transform, under which 0.999 lies as far beyond 0.99 as 0.99 beyond 0.9."""
    return np.arctanh(cosines.astype(np.float64).clip(_RESOLUTION - 1, 1 - _RESOLUTION))


def _deviations(values: NDArray[np.floating], usual: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Robust standard deviations above the median of the `usual` values."""
    median = float(np.median(values[usual]))
    offsets = values.astype(np.float64) - median
    # When most values are the same but for rounding, their median offset is no yardstick.
    for spread in (_MAD_TO_STD * np.median(np.abs(offsets[usual])), offsets[usual].std()):
        if spread > _RESOLUTION * abs(median):
            return offsets / float(spread)
    return np.zeros_like(offsets)


def _halvings(lengths: NDArray[np.float32], usual: NDArray[np.bool_]) -> NDArray[np.float64]:
    """How many times the median length must be halved to reach each length."""
    median = float(np.median(lengths[usual]))
    shares = lengths.astype(np.float64) / median if median else np.ones(len(lengths))
    return -np.log2(shares.clip(2.0**-_MOST_HALVINGS, 1))
