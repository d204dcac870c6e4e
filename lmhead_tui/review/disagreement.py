"""What becomes of two decisions on one token, or on one filter, in one review or in a merge."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from lmhead_tui.review.decision import Decision, Opinion, StandingDecision, Verdict

Decided = TypeVar("Decided", Decision, StandingDecision)


def substance(decision: Decision | StandingDecision) -> tuple[object, ...]:
    """What was decided, whoever decided it and when."""
    return decision.verdict, decision.category, decision.note, decision.root_cause


def merged(held: Decided, given: Decided) -> Decided:
    """Merge two decisions. A flag beats a colleague's dismissal, and otherwise the later wins."""
    later = held if held.decided_at > given.decided_at else given
    if held.verdict == given.verdict:
        return replace(
            held if substance(held) == substance(given) else later,
            dissent=_latest([*_still_dissenting(held, given), *_still_dissenting(given, held)]),
            overrules=_latest([*held.overrules, *given.overrules]),
        )
    given_wins, held_wins = _overrules(given, held), _overrules(held, given)
    if given_wins != held_wins:
        return given if given_wins else held
    return later if held.reviewer == given.reviewer else in_conflict(held, given)


def in_conflict(first: Decided, second: Decided) -> Decided:
    """Pick the decision that wins. A flag beats a dismissal, which is recorded against it."""
    flag: Decided = first if first.verdict == "flagged" else second
    dismissal: Decided = second if flag is first else first
    opinion = Opinion(dismissal.reviewer, dismissal.decided_at, dismissal.note)
    return replace(flag, dissent=_latest([*flag.dissent, opinion]))


def disputes(earlier: Decision | StandingDecision | None, verdict: Verdict, reviewer: str) -> bool:
    """Say whether a new verdict reverses a colleague's, which opens a conflict."""
    if earlier is None or earlier.dissent:
        return False
    return earlier.verdict != verdict and earlier.reviewer != reviewer


def decided_over(earlier: Decided | None, decision: Decided) -> Decided:
    """Give the decision to store when `decision` is made in a review that holds `earlier`.

    Reversing a colleague opens a conflict, as in a merge. Deciding an open conflict resolves it.
    """
    if earlier and disputes(earlier, decision.verdict, decision.reviewer):
        return in_conflict(earlier, decision)
    return in_place_of(earlier, decision)


def in_place_of(earlier: Decision | StandingDecision | None, decision: Decided) -> Decided:
    """Let `decision` replace `earlier`, which resolves any conflict that `earlier` was in."""
    losing: list[Opinion] = _losing(earlier, decision.verdict) if earlier else []
    if not losing:
        return decision
    return replace(decision, overrules=_latest([*decision.overrules, *losing]))


def _losing(earlier: Decision | StandingDecision, verdict: Verdict) -> list[Opinion]:
    """The opinions that a new verdict overrules, without their notes."""
    if earlier.verdict == verdict:
        return [replace(one, note=None) for one in (*earlier.overrules, *earlier.dissent)]
    return [Opinion(earlier.reviewer, earlier.decided_at)] if earlier.dissent else []


def _overrules(decision: Decided, other: Decided | Opinion) -> bool:
    return any(
        one.reviewer == other.reviewer and one.decided_at >= other.decided_at
        for one in decision.overrules
    )


def _still_dissenting(flag: Decided, other_flag: Decided) -> list[Opinion]:
    """Those of `flag`'s dissenters that `other_flag` neither overrules nor shows to agree now."""

    def now_agrees(opinion: Opinion) -> bool:
        is_theirs = opinion.reviewer == other_flag.reviewer != flag.reviewer
        return is_theirs and other_flag.decided_at >= opinion.decided_at

    return [one for one in flag.dissent if not _overrules(other_flag, one) and not now_agrees(one)]


def _latest(opinions: Iterable[Opinion]) -> tuple[Opinion, ...]:
    """Keep each reviewer's latest opinion. Of two with the same time, keep the first."""
    in_order = sorted(opinions, key=lambda one: one.decided_at, reverse=True)
    return tuple(sorted({one.reviewer: one for one in reversed(in_order)}.values()))
