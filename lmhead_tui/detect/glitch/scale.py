"""Put unlike measures on one scale: robust standard deviations from the usual token."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

NOTABLE = 3.0
"""A measure this many deviations out is named in the reason."""
_MOST_HALVINGS = 10
_RESOLUTION = 1e-6
_MAD_TO_STD = 1.4826


def deviations(values: NDArray[np.floating], usual: NDArray[np.bool_]) -> Values:
    """Robust standard deviations above the median of the `usual` values."""
    median = float(np.median(values[usual]))
    offsets = values.astype(np.float64) - median
    # When most values are the same but for rounding, their median offset is no yardstick.
    for spread in (_MAD_TO_STD * np.median(np.abs(offsets[usual])), offsets[usual].std()):
        if spread > _RESOLUTION * abs(median):
            return offsets / float(spread)
    return np.zeros_like(offsets)


def stretched(cosines: NDArray[np.floating]) -> Values:
    """Fisher's transform, under which 0.999 lies as far beyond 0.99 as 0.99 beyond 0.9."""
    return np.arctanh(cosines.astype(np.float64).clip(_RESOLUTION - 1, 1 - _RESOLUTION))


def shortness(lengths: NDArray[np.floating], usual: NDArray[np.bool_]) -> Values:
    """0 at the median length or above, and `NOTABLE` more for each halving.

    Weight decay holds trained rows to nearly one length, so deviations would overstate a small gap.
    """
    median = float(np.median(lengths[usual]))
    shares = lengths.astype(np.float64) / median if median else np.ones(len(lengths))
    return -NOTABLE * np.log2(shares.clip(2.0**-_MOST_HALVINGS, 1))
