"""The singular value curve in three figures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Shape = Literal["steps", "cliff then plateau", "gentle slope"]
TOP = 20
_CLIFF = 3.0
_PLATEAU = 2.5


@dataclass(frozen=True)
class Curve:
    ratio: float | None
    """S0/S1, or None for a head of rank one."""
    effective_rank: float
    shape: Shape


def describe_curve(singular_values: NDArray[np.float64], resolved: int) -> Curve:
    """Measure the first drop and the effective rank of the singular values, and name the shape."""
    shares = singular_values[singular_values > 0] / singular_values.sum()
    effective_rank = float(np.exp(-(shares * np.log(shares)).sum()))
    top = singular_values[: min(TOP, resolved)]
    if len(top) == 1:
        return Curve(None, effective_rank, "cliff then plateau")
    return Curve(float(top[0] / top[1]), effective_rank, _shape(top))


def _shape(top: NDArray[np.float64]) -> Shape:
    """Name the shape, by cuts that lie between the figures of the paper's three models.

    S0/S1 is 1.90 for the gentle slope, against 3.82 and 5.92. After such a drop, S1/S19 is
    1.60 for the plateau and 3.35 for the steps.
    """
    if top[0] / top[1] < _CLIFF:
        return "gentle slope"
    return "cliff then plateau" if top[1] / top[-1] < _PLATEAU else "steps"
