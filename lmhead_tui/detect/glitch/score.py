"""The glitch score."""

from collections.abc import Callable

import numpy as np
import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.detect.glitch.result import Glitches, Reason
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.vocabulary.table import Vocabulary

CUT = 5.0
BLOCK_ROWS = 2048
NEVER_IN_UTF8 = {bytes([byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}


def score_glitches(
    head: Rows,
    open_embedding: Callable[[], Rows | None],
    spectrum: Spectrum,
    vocabulary: Vocabulary,
    device: torch.device,
    progress: Progress = silent,
) -> Glitches:
    """Scores every row by its cosine to the mean unused row."""
    rows = head.shape[0]
    padding = vocabulary.is_kind("padding")
    unused = np.flatnonzero(padding | [token in NEVER_IN_UTF8 for token in vocabulary.tokens])
    if not len(unused):
        unused = np.argsort(spectrum.wps)[:10]
    centre = head.take(torch.from_numpy(unused)).to(device, torch.float32).mean(0)
    cosines = np.empty(rows, np.float32)
    for start in range(0, rows, BLOCK_ROWS):
        progress("Ranking glitch tokens", start, rows)
        block = head.read(start, start + BLOCK_ROWS).to(device, torch.float32)
        cosines[start : start + BLOCK_ROWS] = torch.cosine_similarity(block, centre[None]).cpu()
    stretched = np.arctanh(cosines.clip(-0.9999, 0.9999))
    deviations = stretched - np.median(stretched)
    scores = deviations / max(1.4826 * np.median(np.abs(deviations)), 1e-6)
    reasons = np.where(scores >= CUT, Reason.LIKE_UNUSED, Reason.ORDINARY)
    reasons[padding] = Reason.PADDING
    return Glitches(scores.astype(np.float32), CUT, reasons.astype(np.uint8))
