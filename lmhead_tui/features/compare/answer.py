"""The few sentences that a comparison opens with: the lineage, and then what B was taught."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.lineage import DESCENDED, Lineage, head_lineage
from lmhead_tui.features.compare.other_weights import other_weights_change
from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.features.compare.result import ShiftedTopic
from lmhead_tui.features.compare.taught import Lessons, describe_lessons, find_lessons
from lmhead_tui.features.topics.naming import shown_words
from lmhead_tui.features.topics.themes import THEMES
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress
from lmhead_tui.wording import counted, listed, ratio

PRIVACY = (
    "These words can give away private training data, and anyone who has both models can list "
    "them. Read them before you release B."
)
_WORDS, _TOPICS = 12, 3


@dataclass(frozen=True, eq=False)
class Answer:
    lineage: Lineage
    about_lineage: str
    """The lineage and its evidence, in a sentence or two."""
    lessons: Lessons | None = None
    why_not_run: str | None = None


def trace_lineage(pair: Pair, policy: RunPolicy, progress: Progress) -> Answer:
    """Tell whether B is derived from A. It runs neither model."""
    lineage = head_lineage(pair.measures.likeness)
    if not pair.identical:
        return Answer(lineage, _about_heads(pair, lineage))
    derived = "B is derived from A. The heads are identical,"
    if pair.a.origin.adapter_hash != pair.b.origin.adapter_hash:
        return Answer("derived", f"{derived} and an adapter changes other weights.")
    try:
        change = other_weights_change(pair, bool(policy.run), progress)
    except LmheadError as error:
        return Answer("derived", f"{derived} and the other weights cannot be compared. {error}")
    if change:
        return Answer("derived", f"{derived} and the other weights moved by {_percent(change)}.")
    return Answer("identical", "A and B are identical: they have the same weights.")


def with_lessons(pair: Pair, answer: Answer, policy: RunPolicy, progress: Progress) -> Answer:
    """Add what B was taught, or the reason that the models were not run."""
    found = find_lessons(pair, answer.lineage, policy, progress)
    if isinstance(found, str):
        return replace(answer, lessons=None, why_not_run=found)
    return replace(answer, lessons=found, why_not_run=None)


def sentences(pair: Pair, answer: Answer, reveal: bool) -> Iterator[str]:
    """Yield the answer in short paragraphs, which spell no hidden token."""
    yield answer.about_lineage
    if answer.why_not_run:
        yield f"What B was taught is not known. {answer.why_not_run}"
    elif answer.lessons and answer.lineage != "identical":
        yield from _about_lessons(pair, answer.lessons, answer.lineage, reveal)


def _about_heads(pair: Pair, lineage: Lineage) -> str:
    likeness, change = pair.measures.likeness, pair.relative_change
    if lineage == "derived":
        moved = _percent(change or 0)
        added, dropped = len(pair.b.unshared), len(pair.a.unshared)
        changes = [f"its head's rows moved by {moved}" if change else "its head keeps A's rows"]
        changes += [f"it adds {counted(added, 'token')}"] * bool(added)
        changes += [f"it drops {counted(dropped, 'token')}"] * bool(dropped)
        return f"B is derived from A, or both from one model: {listed(changes)}."
    if likeness.predicted is None:
        return (
            "It is unclear whether B is derived from A: the "
            f"{counted(pair.shared_tokens, 'token')} that they share are too few to tell."
        )
    evidence = f"One head predicts {likeness.predicted:.0%} of the other"
    if lineage == "rotated":
        return f"B is derived from A, and rotated into another hidden basis. {evidence}."
    if lineage == "independent":
        return f"A and B were trained apart. {evidence}, where a copy would reach nearly 100%."
    return (
        f"It is unclear whether B is derived from A. {evidence}. The heads are less alike than "
        "a fine-tune and its base, and more than most models that were trained apart."
    )


def _about_lessons(pair: Pair, lessons: Lessons, lineage: Lineage, reveal: bool) -> Iterator[str]:
    taught, is_tuned = describe_lessons(pair, lessons, _WORDS, reveal), lineage in DESCENDED
    if not (taught.tokens or taught.topics):
        yield "No word or topic is clearly likelier in one model than in the other."
    codes = lessons.topics.theme_codes.tolist() if lessons.topics is not None else []
    for sign, opening in (
        (1, "B has gained" if is_tuned else "B writes more of"),
        (-1, "B has lost" if is_tuned else "B writes less of"),
    ):
        ids = [one.id for one in taught.tokens[::sign] if sign * one.shift > 0]
        topics = [one for one in taught.topics[::sign] if sign * (one.ratio - 1) > 0]
        # Topics of grammar and punctuation say little about a subject, so they come last.
        topics = sorted(topics, key=lambda one: THEMES[codes[one.index]].general)[:_TOPICS]
        parts = [f"these words: {_words(pair, ids, reveal)}"] * bool(ids)
        parts += [f"these topics: {', '.join(map(_topic, topics))}"] * bool(topics)
        if parts:
            yield f"{opening} {'; and '.join(parts)}."
    if taught.tokens or taught.topics:
        yield PRIVACY


def _words(pair: Pair, ids: list[int], reveal: bool) -> str:
    is_hidden = partial(pair.b.is_hidden, reveal=reveal)
    words = list(dict.fromkeys(shown_words(pair.b, ids, is_hidden)))
    hidden = sum(map(is_hidden, ids))
    return ", ".join(words + [f"{counted(hidden, 'hidden word')}"] * bool(hidden))


def _topic(topic: ShiftedTopic) -> str:
    return f"“{topic.name}” ({ratio(topic.ratio)})"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
