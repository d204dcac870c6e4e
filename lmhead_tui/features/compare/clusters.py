"""Set two heads' poles against each other. Free of torch."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.spectrum.result import Poles

CLOSE_GAP = 0.02
"""Singular values nearer than this share of their size cannot be told apart."""


def picked(poles: Poles, rows: slice | NDArray[np.int64]) -> Poles:
    """Return the poles of just these vectors."""
    return Poles(**{name: array[rows] for name, array in vars(poles).items()})


def turned(poles: Poles, flipped: NDArray[np.bool_]) -> Poles:
    """Return the poles with the sign of each `flipped` vector changed, which swaps its two."""
    mask = flipped[:, None, None]
    signed = replace(poles, scores=np.where(mask, -poles.scores, poles.scores))
    return Poles(**{key: np.where(mask, one[:, ::-1], one) for key, one in vars(signed).items()})


def kept_in(ids: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of the clusters' tokens (n, 2, k) are also in the same cluster of `others`."""
    clusters = np.arange(2 * len(ids), dtype=np.int64).reshape(-1, 2, 1) << 32
    return np.isin(clusters + ids, clusters + others)


def too_close(singular_values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A mask of the vectors that a small change could mix with a neighbour."""
    narrow = -np.diff(singular_values) < CLOSE_GAP * singular_values[:-1]
    close: NDArray[np.bool_] = np.r_[narrow, False] | np.r_[False, narrow]
    return close
