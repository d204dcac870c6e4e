"""Measure how far the weights outside the head have moved. A frozen head shows nothing of that."""

from lmhead_tui.cache.entry import Contents
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.inference.merging import merged
from lmhead_tui.inference.policy import weights_are_here
from lmhead_tui.progress import Progress

_VERSION = 1


def other_weights_change(pair: Pair, download: bool, progress: Progress) -> float:
    """Give ‖B - A‖ / ‖A‖ over all the weights but the head, with any adapter merged in.

    If they cannot be compared, it raises an `LmheadError` that says why.
    """
    a, b = pair.a.origin, pair.b.origin
    if not (a.source.is_whole and b.source.is_whole):
        return 0.0  # A head that was given alone has no other weights.
    if a.location.weights_stamp == b.location.weights_stamp:
        return 0.0

    def compute() -> Contents:
        if not (download or (weights_are_here(a) and weights_are_here(b))):
            raise LmheadError("They are not on this machine. --run downloads them.")
        from lmhead_tui.features.compare.tensors import relative_change

        with merged(a, progress) as plain_a, merged(b, progress) as plain_b:
            change = relative_change(pair, plain_a.source, plain_b.source, progress)
        return Contents({"change": change}, {})

    # An edit can keep a file's size and mtime, which are all that a key knows of the weights.
    settings = a.key, a.identities(), b.identities()
    return b.derived("other-weights", _VERSION, settings, compute).facts["change"]
