"""How well the model repeated each token that it was asked about. Free of torch."""

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.slots import Slot, slot

GLITCH_BELOW = 0.01
_VERSION = 1


def stored_repeats(origin: Origin, rows: int) -> NDArray[np.float32]:
    """(V,) each token's best probability of being repeated, and NaN where it was never asked."""
    entry = _slot(origin).read()
    return entry.array("probabilities") if entry else np.full(rows, np.nan, np.float32)


def _slot(origin: Origin) -> Slot:
    return slot(origin.location.stamp, "repeats", _VERSION, origin.key)
