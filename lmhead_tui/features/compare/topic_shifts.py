"""How far each of B's topics has moved since A."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.features.compare.join import ABSENT, Shared
from lmhead_tui.features.topics.result import FEWEST_MEMBERS, LEADING, Topics
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress

_VERSION = 1
_SAMPLE = 2048
_TOPICS_AT_ONCE = 128
# The squared length of the members' summed movement, over what unrelated movements would give.
_TOGETHER = 2
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class TopicShifts:
    topics: Topics
    shifts: NDArray[np.float32]
    """(n,) the leading members' mean movement over their length, or 0 unless they moved as one."""


def topic_shifts(
    a: AuditState, in_a: Shared, b: AuditState, in_b: Shared, progress: Progress
) -> TopicShifts:
    """Measure how far each of B's topics moved. The heads must share a hidden basis."""
    topics = find_topics(b, progress)

    def movements(places: NDArray[np.int64]) -> NDArray[np.float32]:
        return rows_at(b, in_b.ids[places].tolist()) - rows_at(a, in_a.ids[places].tolist())

    def compute() -> Contents:
        # A shift of every row changes no probability. The median ignores the few that did move.
        count = len(in_a.ids)
        common = np.median(movements(np.arange(0, count, max(count // _SAMPLE, 1))), axis=0)
        places = in_b.places[topics.members.ids]
        counted = (topics.members.ranks < LEADING) & (places != ABSENT)
        sizes = np.bincount(topics.members.topics[counted], minlength=len(topics))
        measured = np.flatnonzero(sizes >= FEWEST_MEMBERS)
        shifts = np.zeros(len(topics), np.float32)
        for start in range(0, len(measured), _TOPICS_AT_ONCE):
            progress("Following the topics", start, len(measured))
            batch = measured[start : start + _TOPICS_AT_ONCE]
            own = places[counted & np.isin(topics.members.topics, batch)]
            moved, firsts = movements(own) - common, sizes[batch].cumsum() - sizes[batch]
            summed = np.linalg.norm(np.add.reduceat(moved, firsts), axis=1)
            unrelated = np.add.reduceat(np.square(moved).sum(1), firsts)
            shift = summed / np.add.reduceat(b.spectrum.row_lengths[in_b.ids[own]], firsts)
            shifts[batch] = shift * ((summed**2 >= _TOGETHER * unrelated) & (shift > _ROUNDING))
        return Contents({}, {"shifts": shifts})

    settings = [a.origin.key, topics.centred_vcs.tolist()]
    stored = b.origin.derived("topic-shifts", _VERSION, settings, compute)
    return TopicShifts(topics, stored.array("shifts"))
