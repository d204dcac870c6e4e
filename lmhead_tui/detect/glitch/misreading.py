"""A closer look at the most suspect tokens of an untied model: would it read them as themselves?

A piece such as "vironment" nearly always ends one word, and the model takes it for that word.
Its rows are trained, so they are neither short nor much like unused ones.
"""

from collections.abc import Callable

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


class CloserLook:
    """Each measure is (V,), in deviations, and 0 for a token that is not examined."""

    def __init__(
        self,
        pairs: RowPairs,
        spectrum: Spectrum,
        suspicion: Values,
        usual: NDArray[np.bool_],
        progress: Progress,
    ) -> None:
        self._pairs, self._progress = pairs, progress
        self._shared = shared_directions(pairs, spectrum, progress)
        count = max(_FEWEST_EXAMINED, int(_EXAMINED_SHARE * len(usual)))
        self._examined = np.zeros_like(usual)
        self._examined[np.argsort(-suspicion)[:count]] = True
        # The scale comes from tokens of every sort, not from the suspects.
        self._reference = np.zeros_like(usual)
        self._reference[np.flatnonzero(usual)[:: max(usual.sum() // _REFERENCE_ROWS, 1)]] = True

    def disagreement(self) -> Values:
        """How far a token's row of the head is from what its input row predicts."""
        cosines, slopes = self._measure(lambda ids: self._shared.agreement(self._pairs, ids))
        parts = (deviations(part, self._reference) for part in (stretched(cosines), slopes))
        return -deviations(np.add(*parts), self._reference) * self._examined

    def kinship(self, seeds: NDArray[np.intp]) -> Values:
        """How far a token's input row has what sets the input rows of `seeds` apart."""
        runs = torch.from_numpy(np.sort(seeds)).split(RUN_ROWS)
        total = torch.stack([self._pairs.inputs(ids)[0].sum(0) for ids in runs]).sum(0)
        direction = self._shared.discriminant(total / len(seeds))
        along = self._measure(lambda ids: self._pairs.inputs(ids)[0] @ direction)
        return deviations(along, self._reference) * self._examined

    def _measure(self, function: Callable[[torch.Tensor], torch.Tensor]) -> NDArray[np.float32]:
        """(..., V), from a function that gives (..., n) for n ids."""
        ids = np.flatnonzero(self._examined | self._reference)
        runs = torch.from_numpy(ids).split(RUN_ROWS)
        parts: list[torch.Tensor] = []
        for part in thread_map(function, runs):
            parts.append(part.cpu().clone())
            self._progress("Examining suspect tokens", len(parts), len(runs))
        values = np.zeros((*parts[0].shape[:-1], len(self._examined)), np.float32)
        values[..., ids] = torch.cat(parts, -1).numpy()
        return values
