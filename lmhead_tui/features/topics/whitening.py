"""Rescale rows so that they vary equally in every direction, with the SVD that is cached."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.spectrum.result import Spectrum

MOST_DIMENSIONS = 1024
"""A wider head is searched in its leading vectors, which bounds the time and the memory."""
# A direction that the rows hardly use holds rounding errors, which must not be blown up.
_LEAST_SCALE = 0.2


@dataclass(frozen=True, eq=False)
class Whitening:
    """Takes a row x to (x - mean_row) @ basis.T / scales."""

    mean_row: NDArray[np.float32]
    """(d,)"""
    basis: NDArray[np.float32]
    """(w, d) the leading right vectors."""
    scales: NDArray[np.float32]
    """(w,) the rows' root mean square along each."""
    dimensions: float
    """How many directions the whitened rows really fill. It sets what chance would give."""

    @classmethod
    def of(cls, spectrum: Spectrum) -> Self:
        """Build the whitening from a head's cached SVD."""
        width = min(spectrum.resolved, MOST_DIMENSIONS)
        basis = spectrum.load_right_vectors()[:width]
        spreads = spectrum.singular_values[:width] / np.sqrt(len(spectrum.wps))
        scales = spreads.clip(_LEAST_SCALE * np.median(spreads))
        variances = ((spreads**2 - (basis @ spectrum.mean_row) ** 2) / scales**2).clip(1e-12)
        dimensions = float(variances.sum() ** 2 / np.square(variances).sum())
        mean_row = spectrum.mean_row.astype(np.float32)
        return cls(mean_row, basis, scales.astype(np.float32), dimensions)

    @property
    def matrix(self) -> NDArray[np.float32]:
        """Return the (w, d) matrix that whitens a centred row."""
        return self.basis / self.scales[:, None]
