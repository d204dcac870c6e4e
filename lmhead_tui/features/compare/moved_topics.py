"""What tuning did, in terms of B's topics."""

import numpy as np

from lmhead_tui.detect.concentration import SIDES
from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.features.compare.result import LISTED, MovedTheme, MovedTopic, TopicChanges
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import LEADING

_LEADING_VECTORS = 3
_TOPIC_DEPTH = 100
_FEWEST_IN_TOPIC = 5


def topic_changes(pair: Pair, reveal: bool) -> TopicChanges | None:
    """Describe the topics whose rows moved, or return None if that was not measured."""
    if pair.topic_shifts is None:
        return None
    topics, shifts = pair.topic_shifts.topics, pair.topic_shifts.shifts
    catalogue, count = Catalogue(pair.b, topics, reveal), int(np.count_nonzero(shifts))
    moved = [
        MovedTopic(
            index=index,
            name=catalogue.name(index),
            shift=float(shifts[index]),
            tokens=[pair.b.token(key, reveal) for key in topics.members.ids_of(index, LEADING)],
        )
        for index in np.argsort(-shifts, kind="stable")[: min(count, LISTED)].tolist()
    ]
    return TopicChanges(len(topics), count, moved, _themes(pair, catalogue))


def _themes(pair: Pair, catalogue: Catalogue) -> list[MovedTheme]:
    """Find the poles of B - A that centre on one topic, as when tuning moves a set of words.

    Untrained rows move together in any training, which says nothing of this one.
    """
    difference, members, themes = pair.measures.difference, catalogue.topics.members, []
    if difference is None or not len(members):
        return []
    for vector, poles in enumerate(difference.poles.ids[:_LEADING_VECTORS, :, :LEADING]):
        for side, places in zip(SIDES, poles, strict=True):
            ids = pair.b.shared.ids[places].tolist()
            counts = members.count(pair.b.mask_of(ids), _TOPIC_DEPTH)
            index = int(counts.argmax())
            if counts[index] >= _FEWEST_IN_TOPIC and not catalogue.glitch_heavy[index]:
                words = catalogue.shown_words(ids)
                themes.append(MovedTheme(vector, side, index, catalogue.name(index), words))
    return themes
