"""How much the latest run over text used each vector and token. Free of torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.cache.slots import Slot, locked, slot

_VERSION = 1


@dataclass(frozen=True, eq=False)
class Usage:
    variance_shares: NDArray[np.float32]
    """(n,) the share of the logits' variance that each vector carries."""
    peak_probabilities: NDArray[np.float32]
    """(V,) the highest probability that each token reached."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        """Read the usage from an entry in the cache."""
        return cls(entry.array("variance_shares"), entry.array("peak_probabilities"))


def stored_usage(origin: Origin) -> Usage | None:
    """Return the usage that the latest `logits` run stored, or None."""
    entry = _slot(origin).read()
    return Usage.of(entry) if entry else None


def latest_run_key(origin: Origin) -> str | None:
    """The key of the run that the stored usage is from."""
    entry = _slot(origin).read()
    return entry.facts["run"] if entry else None


def store_usage(origin: Origin, usage: Usage, run_key: str) -> None:
    """Store the usage as that of the latest run."""
    if latest_run_key(origin) != run_key:
        with locked(_slot(origin).path):
            _slot(origin).write(Contents({"run": run_key}, vars(usage)))


def _slot(origin: Origin) -> Slot:
    return slot(origin.location.stamp, "usage", _VERSION, origin.key)
