"""The built-in domains, which are defined by the short examples in domains.txt.

Two texts are of a kind if the model expects the same tokens in both. So each is described by its
mean next-token distribution, and a ridge regression on the examples gives a passage its domain.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.mixture.placement import Placement
from lmhead_tui.features.mixture.result import Share

_SOURCE = Path(__file__).with_suffix(".txt").read_text("utf-8")
_ENTRIES = re.split(r"^=== (.*)\n", _SOURCE, flags=re.MULTILINE)[1:]
EXAMPLES = tuple(text.strip("\n") for text in _ENTRIES[1::2])
PARTS = tuple(dict.fromkeys(_ENTRIES[::2]))
"""Each is "domain" or "domain: part"."""
DOMAINS = tuple(dict.fromkeys(part.partition(":")[0] for part in PARTS))
_DOMAIN_OF_PART = np.array([DOMAINS.index(part.partition(":")[0]) for part in PARTS])

_CLOSE_FIT = 0.1  # A passage is hard to place if another domain fits it within this of the best.
# A root of the probabilities lets rare, telling tokens count beside "the" and the comma.
_POWER = 1 / 3
_RIDGE = 0.3
# How far a passage that is like no example leans toward the domains that have the most.
_PRIOR_WEIGHT = 0.75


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


def place_in_domains(part_fits: NDArray[np.float32]) -> Placement:
    """Give each passage to the domain that it fits best."""
    # The regression is linear, so a domain's fit is the sum of its parts'.
    fits = part_fits @ np.eye(len(DOMAINS))[_DOMAIN_OF_PART]
    is_close = fits >= fits.max(1, keepdims=True) - _CLOSE_FIT
    is_sure = is_close & (is_close.sum(1, keepdims=True) == 1)
    shares = np.bincount(fits.argmax(1), minlength=len(DOMAINS)) / len(fits)
    return Placement([*DOMAINS], fits, shares, is_sure.mean(0), is_close.mean(0))


def part_shares(part_fits: NDArray[np.float32], placement: Placement) -> dict[str, list[Share]]:
    """Give each passage to the best part of its own domain. The largest parts come first."""
    is_own = placement.fits.argmax(1)[:, None] == _DOMAIN_OF_PART
    best = np.where(is_own, part_fits, -np.inf).argmax(1)
    parts: dict[str, list[Share]] = {}
    for code, count in Counter(best.tolist()).most_common():
        domain, _, part = PARTS[code].partition(": ")
        if part:
            parts.setdefault(domain, []).append(Share(part, count / len(best)))
    return parts
