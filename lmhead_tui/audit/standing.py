"""Standing decisions: one verdict, with a reason, on whichever tokens a filter names."""

from collections.abc import Container
from dataclasses import dataclass, replace

from lmhead_tui.audit.coverage import ids_matching
from lmhead_tui.audit.decisions import parse_root_cause
from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.markers import skipped_markers
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import (
    VERDICTS,
    StandingDecision,
    Verdict,
    category_named,
    checked_prose,
    filter_key,
)
from lmhead_tui.review.disagreement import decided_over
from lmhead_tui.review.hashes import token_hash
from lmhead_tui.review.store import Change
from lmhead_tui.wording import counted, some_ids, some_of


@dataclass(frozen=True)
class Standing:
    """A standing decision, with what it does in this checkpoint."""

    filter: str
    verdict: Verdict
    reason: str
    reviewer: str
    decided_at: str
    covers: int
    """How many tokens have their decision from it."""
    skipped: list[int]
    """The stop tokens and template markers that its filter names."""
    remarks: list[str]


def decide_standing(
    model: AuditState,
    filter: str,
    verdict: Verdict,
    reason: str,
    *,
    category: str | None = None,
    root_cause: str | None = None,
    unseen: Container[int] | None = None,
) -> Standing:
    """Replace any earlier decision on the same filter. Reversing a colleague opens a conflict.

    `unseen` are the tokens whose text is hidden from the reviewer: by default, all sensitive ones.
    """
    words = _checked_words(filter)
    Filter.typed(words).token_mask(model)  # Refuses an unknown word, which would cover nothing.
    standing = StandingDecision(
        words,
        verdict,
        checked_prose(reason or "", "reason", required=True),
        category_named(checked_prose(category or "", "category")) or None,
        parse_root_cause(root_cause),
    )
    model.review.refresh()
    if unseen is not None:
        sensitive = model.sensitivity.hits.keys() & ids_matching(model, standing)
        read = {
            token_hash(model.vocabulary.bytes_of(key)) for key in sensitive if key not in unseen
        }
        standing = replace(standing, shown=tuple(sorted(read)))
    standing = decided_over(model.review.standing.get(standing.key), standing)
    model.review.apply(Change(standing={standing.key: standing}))
    return _described(model, standing, reveal=False)


def remove_standing(model: AuditState, filter: str) -> Standing:
    """Remove the standing decision on a filter, and return it as it was."""
    key = filter_key(_checked_words(filter))
    model.review.refresh()
    if key not in model.review.standing:
        others = [repr(one.filter) for one in model.review.standing.values()]
        raise LmheadError(
            f"There is no standing decision on {key!r}. "
            + (f"There is one on {some_of(others)}." if others else "This review has none.")
        )
    removed = _described(model, model.review.standing[key], reveal=False)
    model.review.apply(Change(standing={key: None}))
    return removed


def list_standing(model: AuditState, reveal: bool = False) -> list[Standing]:
    """List the standing decisions, the oldest first."""
    in_order = sorted(model.review.standing.values(), key=lambda one: (one.decided_at, one.key))
    return [_described(model, one, reveal) for one in in_order]


def _checked_words(typed: str) -> str:
    # A standing decision only ever covers tokens that are undecided, so that word adds nothing.
    words = [w for w in Filter.typed(checked_prose(typed, "filter")).words if w != "undecided"]
    if {*words} & {*VERDICTS}:
        raise LmheadError(
            "A standing decision cannot depend on other decisions. "
            "Leave flagged and dismissed out of its filter."
        )
    if not words:
        raise LmheadError("A standing decision needs a filter, such as ordinary or 'advert han'.")
    return " ".join(dict.fromkeys(words))


def _described(model: AuditState, standing: StandingDecision, reveal: bool) -> Standing:
    matching, decisions = ids_matching(model, standing), model.decisions
    skipped = [key for key in matching if key in model.markers]
    given = {key: decisions[key] for key in matching if key not in model.markers}
    remarks = [] if matching else ["Its filter names no token of this model."]
    if standing.dissent:
        remarks.append(
            "Another reviewer gave this filter the other verdict. That is a conflict, and the flag "
            "stays until someone decides the filter again."
        )
    if skipped:
        remarks.append(skipped_markers(model, skipped))
    if outranked := [key for key, one in given.items() if one.verdict != standing.verdict]:
        remarks.append(
            f"It does not change {counted(len(outranked), 'token')} ({some_ids(outranked)}): "
            "a token's own decision beats it, and a standing flag beats a standing dismissal."
        )
    return Standing(
        filter=standing.filter,
        verdict=standing.verdict,
        reason=model.prose(standing.note, reveal) or "",
        reviewer=standing.reviewer,
        decided_at=standing.decided_at,
        covers=sum(one.standing == standing.filter for one in given.values()),
        skipped=skipped,
        remarks=remarks,
    )
