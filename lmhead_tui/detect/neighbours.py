"""Tokens whose rows lie near other tokens' rows."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from lmhead_tui.compute.kernel import inner_products
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import Spectrum

_NEAREST = 3
_LANGUAGE_DIRECTIONS = 100


def centred_cosines(
    stream: RowStream, spectrum: Spectrum, token_id: int, progress: Progress
) -> NDArray[np.float32]:
    """(V,) the cosine of every centred row to one token's."""
    return _nearness(stream, spectrum, np.array([token_id]), 0, "Finding neighbours", progress)[0]


def nearness_to(
    stream: RowStream, spectrum: Spectrum, anchors: NDArray[np.int64], progress: Progress
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """(V,) each token's mean cosine to its three nearest `anchors`, and (V,) the nearest one.

    The leading directions mostly tell languages apart, so without them the search crosses
    languages. A narrow head has none to spare.
    """
    removed = _LANGUAGE_DIRECTIONS if spectrum.resolved >= 4 * _LANGUAGE_DIRECTIONS else 0
    return _nearness(stream, spectrum, anchors, removed, "Finding suggestions", progress)


def _nearness(
    stream: RowStream,
    spectrum: Spectrum,
    anchors: NDArray[np.int64],
    removed: int,
    stage: str,
    progress: Progress,
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    count = stream.rows.shape[0]
    mean_row = torch.tensor(spectrum.mean_row, dtype=torch.float32, device=stream.device)
    leading = None
    if removed:
        leading = torch.tensor(spectrum.load_right_vectors()[:removed], device=stream.device)

    def unit(rows: torch.Tensor) -> torch.Tensor:
        rows -= mean_row
        if leading is not None:
            rows -= inner_products(inner_products(rows, leading), leading.T)
        return normalize(rows, dim=1)

    def nearest(start: int, block: torch.Tensor) -> tuple[int, torch.Tensor, torch.Tensor]:
        best = inner_products(unit(block), targets).topk(min(_NEAREST, len(targets)))
        return start, best.values.mean(1).clamp_(-1, 1).cpu(), best.indices[:, 0].cpu()

    scores, leads = np.empty(count, np.float32), np.empty(count, np.int64)
    with full_precision():
        targets = unit(stream.take(torch.tensor(anchors)))
        for start, block_scores, places in stream.map(nearest):
            stop = start + len(places)
            scores[start:stop], leads[start:stop] = block_scores.numpy(), anchors[places.numpy()]
            progress(stage, stop, count)
    return scores, leads
