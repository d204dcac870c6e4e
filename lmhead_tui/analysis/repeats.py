"""The stored results of verifying: how well the model repeated each token. Free of torch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, locked, slot

GLITCH_BELOW = 0.01
LOCAL = "local"
"""The name of the runner that uses the checkpoint's own weights. Any other is a server."""
UNREADABLE = -1.0
"""Stored for an id that the model cannot be given, so that it is not loaded again to find out."""
_VERSION = 3  # Raise it whenever the prompts change.

Probabilities = NDArray[np.float32]
Words = Mapping[int, tuple[str, ...]]
"""For tokens that failed alone: the words in which each worked, or else all that were tried."""


def stored_repeats(origin: Origin, rows: int) -> Probabilities:
    """Return (V,) each token's best probability of being repeated, or NaN if it is unverified.

    A server may run a quantised copy, so its answers only fill gaps, the latest server's first.
    """
    runs = _read(_slot(origin, rows))
    repeats = _unasked(rows)
    for runner in sorted(runs, key=LOCAL.__eq__):
        np.copyto(repeats, runs[runner], where=runs[runner] >= 0)
    return repeats


def repeats_of(origin: Origin, rows: int, runner: str) -> Probabilities:
    """Return (V,) the probabilities that one runner found, with NaN for unverified tokens."""
    return _read(_slot(origin, rows)).get(runner, _unasked(rows))


def store_repeats(
    origin: Origin, rows: int, runner: str, answers: Mapping[int, float], words: Words | None = None
) -> None:
    """Add a runner's results to the cache, keeping any that another process has added."""
    place = _slot(origin, rows)
    with locked(place.path):
        runs = _read(place)
        runs[runner] = runs.pop(runner, _unasked(rows)).copy()
        runs[runner][list(answers)] = list(answers.values())
        listed = list({**stored_words(origin, rows), **(words or {})}.items())
        place.write(Contents({"runners": list(runs), "words": listed}, runs))


def stored_words(origin: Origin, rows: int) -> Words:
    """The words inside which tokens were verified."""
    entry = _slot(origin, rows).read()
    return {key: tuple(words) for key, words in entry.facts["words"]} if entry else {}


def _read(place: Slot) -> dict[str, Probabilities]:
    """Read the stored probabilities of each runner, with the latest runner last."""
    entry = place.read()
    return {runner: entry.array(runner) for runner in entry.facts["runners"]} if entry else {}


def _unasked(rows: int) -> Probabilities:
    return np.full(rows, np.nan, np.float32)


def _slot(origin: Origin, rows: int) -> Slot:
    # How the head is read does not change what the model says. Another tokenizer does.
    tokenizer = origin.options.tokenizer and origin.key
    return slot(origin.location.stamp, "repeats", _VERSION, rows, tokenizer, origin.identities())
