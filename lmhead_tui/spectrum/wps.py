"""The paper's glitch candidates: tokens whose WPS is two standard deviations under the mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class WpsSummary:
    mean: float
    std: float
    threshold: float
    candidates: int


def summarise_wps(wps: NDArray[np.float32]) -> WpsSummary:
    """Summarise the WPS as the paper does: over all rows, with the sample standard deviation."""
    exact = wps.astype(np.float64)
    mean, std = float(exact.mean()), float(exact.std(ddof=min(1, len(wps) - 1)))
    threshold = mean - 2 * std
    return WpsSummary(mean, std, threshold, int((exact < threshold).sum()))
