"""A model's topics, computed on first need and then cached."""

from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from lmhead_tui.audit.geometry import over_rows
from lmhead_tui.audit.sensitivity import lexicon_hits
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, slot
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.features.topics.grouping import theme_codes
from lmhead_tui.features.topics.result import Members, Topics
from lmhead_tui.features.topics.whitening import Whitening
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.compute.stream import RowStream
    from lmhead_tui.features.topics.search import Found

_VERSION = 5
_MEMBER_ARRAYS = ("offsets", "ids", "scores")
_TOPIC_ARRAYS = ("axes", "centred_vcs", "theme_codes")
_loaded: WeakKeyDictionary[AuditState, Topics] = WeakKeyDictionary()
# Two screens may ask at once. The second waits for the first one's result.
_computing = Lock()


def cached_topics(model: AuditState) -> Topics | None:
    """Return the topics if they are cached, or else None. It loads neither torch nor the head."""
    if model not in _loaded and (entry := _slot(model).read()):
        members = Members(*map(entry.array, _MEMBER_ARRAYS))
        _loaded[model] = Topics(members, entry.facts["cut"], *map(entry.array, _TOPIC_ARRAYS))
    return _loaded.get(model)


def find_topics(model: AuditState, progress: Progress = silent) -> Topics:
    """Return the topics from the cache, or compute them and cache them."""
    if (topics := cached_topics(model)) is not None:
        return topics
    while not _computing.acquire(timeout=0.2):
        progress("Finding topics", 0, 0)
    try:
        if (topics := cached_topics(model)) is None:
            topics = _loaded[model] = compute_topics(model, progress=progress)
            arrays = {name: getattr(topics.members, name) for name in _MEMBER_ARRAYS}
            arrays |= {name: getattr(topics, name) for name in _TOPIC_ARRAYS}
            model.origin.keep(_slot(model), Contents({"cut": topics.cut}, arrays))
        return topics
    finally:
        _computing.release()


def compute_topics(model: AuditState, seed: int = 0, progress: Progress = silent) -> Topics:
    """Compute the topics afresh. lmhead uses seed 0, and other seeds show how stable they are."""
    whitening = Whitening.of(model.spectrum)
    # Rows with no token, or with nothing in them, are alike without being a topic.
    usable = ~model.vocabulary.is_kind("padding") & (model.spectrum.row_lengths > 0)
    hits = list(lexicon_hits(model.origin, model.vocabulary, _built_in_lexicon(model)))

    def search(stream: "RowStream") -> "Found":
        from lmhead_tui.features.topics.search import search_topics

        return search_topics(stream, whitening, usable, hits, seed, progress)

    found = over_rows(model, search, progress)
    progress("Sorting topics into themes", 0, 0)
    from lmhead_tui.features.topics.ordering import likeness, list_order

    themes = theme_codes(model, found.members, found.axes, whitening)
    order = list_order(likeness(found.axes, whitening.scales), themes, found.centred_vcs)
    return Topics(
        members=found.members.select(order),
        cut=found.cut,
        axes=found.axes[order],
        centred_vcs=found.centred_vcs[order],
        theme_codes=themes[order],
    )


def _built_in_lexicon(model: AuditState) -> Lexicon:
    """Return the lexicon without the user's lists, so that topics are the same for everyone."""
    return replace(model.lexicon, user_lists=())


def _slot(model: AuditState) -> Slot:
    origin, lexicon = model.origin, _built_in_lexicon(model).fingerprint
    return slot(origin.location.weights_stamp, "topics", _VERSION, origin.key, lexicon)
