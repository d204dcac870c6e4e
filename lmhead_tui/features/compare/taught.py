"""What B was taught: the words and topics that it has gained and lost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.lineage import DESCENDED, Lineage
from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.features.compare.result import ShiftedToken, ShiftedTopic, Taught
from lmhead_tui.features.compare.shifts import Shifts, shifts_in_own_text, shifts_on_shared_text
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.marks import glitch_heavy
from lmhead_tui.features.topics.result import FEWEST_MEMBERS, Topics
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress

LEAST_WORD_RATIO, LEAST_TOPIC_RATIO = 1.5, 1.25
_TOPIC_DEPTH = 40


@dataclass(frozen=True, eq=False)
class Lessons:
    """What running both models showed, in natural logarithms of B's probability over A's."""

    words: NDArray[np.float32]
    """(V,) by id in B. It is 0 for a token that is no word, or that hardly moved."""
    topics: Topics | None
    topic_shifts: NDArray[np.float32]
    """(n,) the median over each topic's leading tokens, or 0 for a topic that hardly moved."""


def find_lessons(
    pair: Pair, lineage: Lineage, policy: RunPolicy, progress: Progress
) -> Lessons | str:
    """Run both models and give what B learned, or else the reason that they were not run."""
    if policy.is_waived:
        return "The models were not run, because of --no-run."
    if lineage == "identical":
        return Lessons(np.zeros(pair.b.rows, np.float32), None, np.zeros(0, np.float32))
    measure = shifts_on_shared_text if lineage in DESCENDED else shifts_in_own_text
    try:
        shifts = measure(pair, policy, progress)
    except LmheadError as error:
        return str(error)
    return _lessons(pair, shifts, progress)


def _lessons(pair: Pair, shifts: Shifts, progress: Progress) -> Lessons:
    a, b = pair.a, pair.b
    # The probability of an untrained token drifts in any training, which says nothing of this one.
    trained = b.vocabulary.is_kind("text") & ~(b.likely | b.verified)
    trained[b.shared.ids] &= ~(a.likely | a.verified)[a.shared.ids]
    words = trained & ~b.analysis.forms.has("punctuation", "whitespace")
    # With a frozen head B has A's topics, which are found once for all of A's fine-tunes.
    is_frozen = pair.identical and a.rows == b.rows and (a.shared.ids == b.shared.ids).all()
    topics = find_topics(a if is_frozen else b, progress)
    counted = trained & np.isfinite(shifts.of_tokens)
    medians = np.zeros(len(topics), np.float32)
    for index in np.flatnonzero(~glitch_heavy(b, topics)).tolist():
        ids = topics.members.ids_of(index, _TOPIC_DEPTH)
        if counted[ids].sum() >= FEWEST_MEMBERS:
            medians[index] = np.median(shifts.of_tokens[ids[counted[ids]]])
    return Lessons(
        _beyond(np.where(words, shifts.of_words, 0), LEAST_WORD_RATIO),
        topics,
        _beyond(medians, LEAST_TOPIC_RATIO),
    )


def _beyond(shifts: NDArray[np.float32], ratio: float) -> NDArray[np.float32]:
    return np.where(np.abs(shifts) >= np.log(ratio), shifts, 0)


def extremes(shifts: NDArray[np.float32], limit: int) -> tuple[list[int], list[int]]:
    """Give the places of the `limit` most raised and the `limit` most lowered. 0 is all."""
    raised, lowered = (
        np.argsort(-signed, kind="stable")[: (signed > 0).sum()][: limit or None].tolist()
        for signed in (shifts, -shifts)
    )
    return raised, lowered


def describe_lessons(pair: Pair, lessons: Lessons, limit: int, reveal: bool) -> Taught:
    """List `limit` words and topics from each end, the most raised first."""
    gained, lost = extremes(lessons.words, limit)
    tokens = [
        ShiftedToken(**vars(pair.b.token(key, reveal)), shift=float(lessons.words[key]))
        for key in [*gained, *reversed(lost)]
    ]
    if lessons.topics is None:
        return Taught(tokens, [])
    catalogue = Catalogue(pair.b, lessons.topics, reveal)
    gained, lost = extremes(lessons.topic_shifts, limit)
    topics = [
        ShiftedTopic(index, catalogue.name(index), float(np.exp(lessons.topic_shifts[index])))
        for index in [*gained, *reversed(lost)]
    ]
    return Taught(tokens, topics)
