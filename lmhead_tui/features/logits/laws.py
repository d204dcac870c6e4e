"""The two laws that are fitted to sorted logits, by least squares. Free of torch."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Uniform noise has c = -1, and the log-linear law is the limit at c = 0.
_EXPONENT_STEP = 0.04
_EXPONENTS: Floats = _EXPONENT_STEP * np.arange(-75, 76, dtype=np.float64)
_NEAREST_TO_ZERO = 1e-6  # At c = 0 itself, a and b are infinite.


class LogLinear(NamedTuple):
    """z(r) = mu - alpha ln r"""

    mu: Floats
    alpha: Floats
    r2: Floats
    rmse: Floats


class PowerLaw(NamedTuple):
    """z(r) = a + b r^-c"""

    a: Floats
    b: Floats
    c: Floats
    r2: Floats
    rmse: Floats


def fit_log_linear(top: Floats) -> LogLinear:
    """Fit the line to each row of `top`, which is (n, K) and descending. Each result is (n,)."""
    return LogLinear(*_regress(top, -_log_ranks(top.shape[1])))


def fit_power_law(top: Floats) -> PowerLaw:
    """Given c the law is linear, so only c is searched: on a grid, then through a parabola."""
    k = top.shape[1]
    explained = ((top - top.mean(1, keepdims=True)) @ _unit_curves(k).T) ** 2
    best = explained.argmax(1).clip(1, len(_EXPONENTS) - 2)
    left, middle, right = (explained[np.arange(len(top)), best + side] for side in (-1, 0, 1))
    shift = _ratio(right - left, 2 * (2 * middle - left - right)).clip(-1, 1)
    c = _off_zero(_EXPONENTS[best] + _EXPONENT_STEP * shift)
    intercept, b, r2, rmse = _regress(top, _curves(c, k))
    return PowerLaw(intercept - b, b, c, r2, rmse)


def normalise(top: Floats) -> Floats:
    """Shift and scale each row to mean 0 and variance 1."""
    return _ratio(top - top.mean(1, keepdims=True), top.std(1, keepdims=True))


def _regress(z: Floats, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """(Intercept, slope, R², RMSE) of z (n, K) on x, (K,) or (n, K). A flat z has R² 1."""
    x_mean, z_mean = x.mean(-1), z.mean(-1)
    x, z = x - x_mean[..., None], z - z_mean[..., None]
    slope = np.vecdot(x, z) / np.vecdot(x, x)
    misses = z - slope[:, None] * x
    residual = np.vecdot(misses, misses)
    r2 = 1 - _ratio(residual, np.vecdot(z, z))
    return z_mean - slope * x_mean, slope, r2, np.sqrt(residual / z.shape[1])


def _log_ranks(k: int) -> Floats:
    return np.log(np.arange(1, k + 1, dtype=np.float64))


def _curves(exponents: Floats, k: int) -> Floats:
    """r^-c - 1 for each c, which keeps its precision near c = 0."""
    return np.expm1(np.outer(-exponents, _log_ranks(k)))


@lru_cache(8)
def _unit_curves(k: int) -> Floats:
    curves = _curves(_off_zero(_EXPONENTS), k)
    curves -= curves.mean(1, keepdims=True)
    return _ratio(curves, np.linalg.norm(curves, axis=1, keepdims=True))


def _off_zero(exponents: Floats) -> Floats:
    return np.where(np.abs(exponents) < _NEAREST_TO_ZERO, _NEAREST_TO_ZERO, exponents)


def _ratio(above: Floats, below: Floats) -> Floats:
    """Divide, and give 0 where `below` is not positive."""
    ratio: Floats = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio
