"""Whether an untied model would read a token as itself, judged for the most suspect tokens."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.compute.threads import thread_map
from lmhead_tui.detect.glitch.agreement import RUN_ROWS, RowPairs, shared_directions
from lmhead_tui.detect.glitch.scale import Values, deviations, stretched
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import Spectrum

_FEWEST_EXAMINED, _EXAMINED_SHARE = 16_384, 1 / 8
_REFERENCE_ROWS = 2048


def disagreement(
    pairs: RowPairs,
    spectrum: Spectrum,
    suspicion: Values,
    usual: NDArray[np.bool_],
    progress: Progress,
) -> Values:
    """(V,): how far each row of the head is from what its input row predicts, in deviations.

    It is 0 for a token whose `suspicion` is too low for it to be examined.
    """
    shared = shared_directions(pairs, spectrum, progress)
    examined, reference = np.zeros_like(usual), np.zeros_like(usual)
    count = max(_FEWEST_EXAMINED, int(_EXAMINED_SHARE * len(usual)))
    examined[np.argsort(-suspicion)[:count]] = True
    # The scale comes from tokens of every sort, not from the suspects.
    reference[np.flatnonzero(usual)[:: max(usual.sum() // _REFERENCE_ROWS, 1)]] = True

    runs = torch.from_numpy(np.flatnonzero(examined | reference)).split(RUN_ROWS)
    cosines, slopes = values = np.zeros((2, len(usual)), np.float32)
    for done, part in enumerate(thread_map(partial(shared.agreement, pairs), runs)):
        values[:, runs[done].numpy()] = part.cpu().numpy()
        progress("Examining suspect tokens", done + 1, len(runs))
    agreement = deviations(stretched(cosines), reference) + deviations(slopes, reference)
    return -deviations(agreement, reference) * examined
