"""What the latest run over text made of each vector and token. Free of torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.slots import Slot, slot

_VERSION = 1


@dataclass(frozen=True, eq=False)
class Usage:
    variance_shares: NDArray[np.float32]
    """(n,) the share of the logits' variance that each vector carries."""
    peak_probabilities: NDArray[np.float32]
    """(V,) the highest probability that each token reached."""


def stored_usage(origin: Origin) -> Usage | None:
    entry = _slot(origin).read()
    return entry and Usage(entry.array("variance_shares"), entry.array("peak_probabilities"))


def _slot(origin: Origin) -> Slot:
    return slot(origin.location.stamp, "usage", _VERSION, origin.key)
