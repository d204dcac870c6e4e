"""What a model wrote unprompted, as it is kept in the cache. Free of torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, slot

_VERSION = 2  # Raise it also when the domains' examples change.


@dataclass(frozen=True, eq=False)
class Sample:
    ids: NDArray[np.int32]
    """(n, length) the passages."""
    frequencies: NDArray[np.float32]
    """(V,) the mean next-token distribution over all of them."""
    part_fits: NDArray[np.float32]
    """(n, parts) how well each passage fits each part of the built-in domains."""


def stored_sample(origin: Origin, tokens: int | None = None) -> Sample | None:
    """Give the sample of that many tokens or, by default, the largest."""
    entry = _slot(origin, tokens).read()
    return Sample(*map(entry.array, ("ids", "frequencies", "part_fits"))) if entry else None


def store_sample(origin: Origin, sample: Sample, tokens: int) -> None:
    """Keep the sample that was made when `tokens` were asked for."""
    largest = stored_sample(origin)
    for key in [tokens] if largest and largest.ids.size > sample.ids.size else [tokens, None]:
        origin.keep(_slot(origin, key), Contents({}, vars(sample)))


def _slot(origin: Origin, tokens: int | None) -> Slot:
    return slot(origin.location.stamp, "sample", _VERSION, origin.key, tokens, origin.identities())
