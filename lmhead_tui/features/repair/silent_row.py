"""An output row that no context makes likely, found from the head alone.

The mean row is too likely, up to 1e-5, and an unused token's row reaches 6e-5 in SmolLM2. But in
almost any context the common tokens outscore the rare ones. So the silent row starts at the unused
rows, and goes on along the line that leads from common tokens to rare ones.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cosine_similarity, normalize

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.stream import RowStream

_DISTANCE = 2.0  # In median lengths of a centred row.
_ZIPF_OFFSET = 300  # Keeps the first few tokens, which are single characters, from dominating.
_LEAST_AGREEMENT = 0.5


def silent_row(head: Rows, trained: NDArray[np.bool_], unused: list[int]) -> torch.Tensor:
    """(d,). `trained` masks the ordinary tokens, whose ids run roughly from common to rare."""
    ids = torch.from_numpy(np.flatnonzero(trained))
    # Two estimates, from alternate tokens. If they disagree, the ids' order says nothing.
    weights = torch.zeros(3, head.shape[0])
    weights[0, ids] = 1 / len(ids)
    rarity = -1 / (torch.arange(len(ids)) + _ZIPF_OFFSET)
    for half in (0, 1):
        weights[1 + half, ids[half::2]] = rarity[half::2] - rarity[half::2].mean()
    stream, sums = RowStream(head, torch.device("cpu")), torch.zeros(3, head.shape[1])
    for start, block in stream:
        sums += weights[:, start : start + len(block)] @ block.nan_to_num_(0, 0, 0)
    mean, *halves = sums
    row = stream.take(torch.tensor(unused)).mean(0) if unused else mean
    if cosine_similarity(halves[0], halves[1], dim=0, eps=1e-20) < _LEAST_AGREEMENT:
        return row
    sample = stream.take(ids[:: max(1, len(ids) // 2048)])
    length = (sample - mean).norm(dim=1).nanmedian()
    return row + _DISTANCE * length * normalize(halves[0] + halves[1], dim=0, eps=1e-20)
