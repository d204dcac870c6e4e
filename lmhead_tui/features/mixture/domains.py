"""The built-in domains, which are defined by the short examples in domains.txt.

Two texts are of a kind if the model expects the same tokens in both. So each is described by its
mean next-token distribution, and a ridge regression on the examples gives a passage its domain.
"""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_SOURCE = Path(__file__).with_suffix(".txt").read_text("utf-8")
_ENTRIES = re.split(r"^=== (.*)\n", _SOURCE, flags=re.MULTILINE)[1:]
EXAMPLES = tuple(text.strip("\n") for text in _ENTRIES[1::2])
PARTS = tuple(dict.fromkeys(_ENTRIES[::2]))
"""Each is "domain" or "domain: part"."""
DOMAINS = tuple(dict.fromkeys(part.partition(":")[0] for part in PARTS))
DOMAIN_OF_PART = np.array([DOMAINS.index(part.partition(":")[0]) for part in PARTS])
CLOSE_FIT = 0.1
"""A passage is hard to place if another domain fits it within this of the best."""

# A root of the probabilities lets rare, telling tokens count beside "the" and the comma.
_POWER = 0.25
_RIDGE = 0.3
# How far a passage that is like no example leans toward the domains that have the most.
_PRIOR_WEIGHT = 0.5


class PartFitter:
    """Scores passages against the parts, given the (examples, V) distributions of the examples."""

    def __init__(self, expected: NDArray[np.float32]) -> None:
        self._centre = (expected**_POWER).mean(0)
        examples = self._described(expected)
        targets = np.eye(len(PARTS))[[PARTS.index(part) for part in _ENTRIES[::2]]]
        self._prior = targets.mean(0)
        gram = examples @ examples.T + _RIDGE * np.eye(len(examples))
        self._weights = examples.T @ np.linalg.solve(gram, targets - self._prior).astype(np.float32)

    def fits(self, expected: NDArray[np.float32]) -> NDArray[np.float32]:
        """Give the (n, parts) fits of passages with these (n, V) distributions."""
        fits = self._described(expected) @ self._weights + _PRIOR_WEIGHT * self._prior
        return np.asarray(fits, np.float32)

    def _described(self, expected: NDArray[np.float32]) -> NDArray[np.float32]:
        centred = expected**_POWER - self._centre
        return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12))


def domain_fits(part_fits: NDArray[np.float32]) -> NDArray[np.float64]:
    """Give the (n, domains) fits. Each is the sum of its parts', as the regression is linear."""
    return part_fits @ np.eye(len(DOMAINS))[DOMAIN_OF_PART]
