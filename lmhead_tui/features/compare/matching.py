"""Pair A's vectors with B's one to one, and tell whether the heads share a hidden basis."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.left_vectors import LeftVectors
from lmhead_tui.features.compare.measures import Matching
from lmhead_tui.features.compare.side import Side

_JUDGED_VECTORS = 30
_LEAST_AGREEMENT = 0.7
_ROTATION_MARGIN = 0.02


def match_vectors(a: LeftVectors, b: LeftVectors, a_in_b: torch.Tensor) -> Matching:
    """Match A's leading vectors with B's, given their (n, B's d) products with B's rows."""
    count = len(a_in_b)
    lengths_a = (a.side.singular_values * a.lengths)[:count, None]
    products = b.inner_products(a_in_b) / lengths_a / b.lengths
    cosines = products.clamp_(-1, 1).float().numpy()
    rows, columns = linear_sum_assignment(np.abs(cosines), maximize=True)
    matches, matched = np.full(count, ABSENT, np.int64), np.zeros(count, np.float32)
    matches[rows], matched[rows] = columns, cosines[rows, columns]

    agreement = _basis_agreement(a.side, a_in_b)
    # Noise turns left vectors sooner than the basis. Only a rotation does the reverse.
    left_agreement = float(np.abs(matched[:_JUDGED_VECTORS]).mean())
    least = max(_LEAST_AGREEMENT, left_agreement - _ROTATION_MARGIN)
    return Matching(
        matches=matches,
        cosines=matched,
        index_cosines=cosines.diagonal().copy(),
        explained=np.square(cosines).sum(0),
        basis_agreement=agreement,
        same_basis=agreement is not None and agreement >= least,
    )


def _basis_agreement(a: Side, a_in_b: torch.Tensor) -> float | None:
    """The median cosine of Bᵀuᵢ with Aᵀuᵢ: whether the same tokens lie the same way in both.

    Unlike a cosine between right vectors, it does not mind when near-equal vectors mix.
    """
    if a_in_b.shape[1] != a.rows.shape[1]:
        return None
    judged = a_in_b[:_JUDGED_VECTORS]
    cosines = torch.cosine_similarity(judged, a.right_vectors[: len(judged)], eps=1e-30)
    return float(cosines.median().clamp(-1, 1))
