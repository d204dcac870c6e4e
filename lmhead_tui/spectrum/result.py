"""What the SVD of a head gives, free of torch so that it can be read from the cache."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

POSITIVE, NEGATIVE = 0, 1
POLE_DEPTH = 50
"""Tokens kept for each pole. A larger k reads the head again."""
RESOLVED_CUT = 1e-3
"""Singular values under this share of the largest are not resolved by the streamed SVD."""


@dataclass(frozen=True, eq=False)
class Poles:
    """Both poles of n vectors, k tokens deep. Every array is (n, 2, k), strongest token first."""

    ids: NDArray[np.int32]
    scores: NDArray[np.float32]
    """Entries of U."""
    vcs: NDArray[np.float32]
    """`vcs[i, pole, j]` is the VCS of the pole's first j + 1 tokens, and NaN for one token."""
    centred_vcs: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The SVD of a V x d head, which has n = min(V, d) vectors."""

    singular_values: NDArray[np.float64]
    """(n,), descending."""
    poles: Poles
    wps: NDArray[np.float32]
    """(V,)"""
    row_lengths: NDArray[np.float32]
    """(V,)"""
    mean_row: NDArray[np.float64]
    """(d,)"""
    chance_vcs: float
    load_right_vectors: Callable[[], NDArray[np.float32]]
    """A function that loads the (n, d) vectors, signed to match `poles`. They can be gigabytes."""

    @property
    def resolved(self) -> int:
        """How many of the leading vectors are accurate enough to have clusters."""
        return int((self.singular_values > RESOLVED_CUT * self.singular_values[0]).sum())
