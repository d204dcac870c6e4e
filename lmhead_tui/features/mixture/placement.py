"""Where a sample's passages were placed among some domains, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Z = 1.96  # For intervals of 95%.


@dataclass(frozen=True, eq=False)
class Placement:
    names: list[str]
    fits: NDArray[np.float64]
    """(n, domains) how well each passage fits each domain. It belongs to the best."""
    shares: NDArray[np.float64]
    least: NDArray[np.float64]
    """Each domain's share if every passage that is hard to place goes against it."""
    most: NDArray[np.float64]
    """Each domain's share if every such passage goes to it."""

    def interval(self, code: int) -> tuple[float, float]:
        """Widen a domain's least and most by what chance does to a sample of this size."""
        share, count = float(self.shares[code]), len(self.fits)
        low = _wilson_bound(float(self.least[code]), count, -_Z)
        high = _wilson_bound(float(self.most[code]), count, _Z)
        return min(max(low, 0), share), max(min(high, 1), share)


def _wilson_bound(share: float, count: int, z: float) -> float:
    spread = z * math.sqrt(max(share * (1 - share), 0) / count + (z / count / 2) ** 2)
    return (share + z * z / count / 2 + spread) / (1 + z * z / count)
