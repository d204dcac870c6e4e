"""From an entry to a decision, and what becomes of the decision that its token already had."""

from collections.abc import Mapping
from dataclasses import replace

from lmhead_tui.audit.coverage import covered
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.importing.options import ImportOptions
from lmhead_tui.features.importing.records import is_export_of, merged_or_overwritten
from lmhead_tui.review.decision import (
    Decision,
    StandingDecision,
    category_named,
    current_reviewer,
    filter_key,
    now,
)
from lmhead_tui.review.disagreement import in_conflict, merged, substance
from lmhead_tui.review.listing import ListedToken, Listing


def decision_of(
    model: AuditState,
    token_id: int,
    entries: Mapping[int, ListedToken],
    listing: Listing,
    options: ImportOptions,
) -> Decision:
    """The decision that the token's entry gives. What a list leaves unsaid stays as it is."""

    def prose(given: str | None, own: str | None) -> str | None:
        # Only a whole record, which has its time, can say that there is no note.
        if not given:
            return None if given is not None and entry.decided_at else own
        return own if is_export_of(model, given, own, token_id) else given

    entry = entries[token_id]
    token, verdict = model.vocabulary.bytes_of(token_id), entry.verdict or options.verdict
    category = options.category and category_named(options.category)
    base = held = model.decisions.get(token_id)
    if base is None or (base.standing and (base.verdict != verdict or listing.is_review)):
        base = Decision(token, verdict, reviewer="", decided_at="")
    decision = Decision(
        token,
        verdict,
        prose(entry.category or category or entry.category, base.category),
        prose(entry.note, base.note),
        entry.root_cause or (None if listing.is_review else base.root_cause),
        len(entries) > 1 if entry.bulk is None else entry.bulk,
        token_id in model.sensitivity.hits and not entry.text
        if entry.hidden is None
        else entry.hidden,
        entry.reviewer or current_reviewer(),
        entry.decided_at or now(),
        entry.dissent if verdict == "flagged" else (),
        entry.overrules,
    )
    is_own_row = held and (entry.reviewer, entry.decided_at) == (held.reviewer, held.decided_at)
    if is_own_row and not listing.is_review and not alike(decision, held):
        # A table exported from this review has come back, so the change is an edit made since.
        return replace(decision, reviewer=current_reviewer(), decided_at=now())
    return decision


def outcome_of(
    held: Decision | None, given: Decision, entry: ListedToken, listing: Listing, overwrite: bool
) -> Decision:
    """The token's decision after the import."""
    if held is None:
        return given
    if held.standing:
        if alike(given, held) and not listing.is_review:
            return held
        # An exception that was made in view of the standing flag, or by its author, is no dispute.
        was_seen = filter_key(held.standing) in {
            one.key for one in listing.standing if one.verdict == "flagged"
        }
        is_exception = was_seen or (entry.reviewer and given.reviewer == held.reviewer)
        if (held.verdict, given.verdict) != ("flagged", "dismissed") or is_exception or overwrite:
            return given
        held = replace(held, standing=None)
    if overwrite or entry.reviewer or listing.is_review:
        return merged_or_overwritten(held, given, overwrite)
    if held.verdict != given.verdict:
        # A plain list does not say who made it or when, so it is never a change of mind.
        return in_conflict(
            held, given if given.verdict == "flagged" else replace(given, note=entry.note or None)
        )
    if alike(given, held):
        return held
    return replace(given, dissent=held.dissent, overrules=held.overrules)


def under_new_flags(
    model: AuditState, standing: Mapping[str, StandingDecision], given: Mapping[int, Decision]
) -> dict[int, Decision]:
    """A conflict for each dismissal here that would outrank someone else's new standing flag."""
    flagged = {key for key, one in model.review.standing.items() if one.verdict == "flagged"}
    new = [one for key, one in standing.items() if one.verdict == "flagged" and key not in flagged]
    if not new or not model.own_decisions:
        return {}
    return {
        key: merged(own, replace(flag, standing=None))
        for key, flag in covered(model, new, model.markers).items()
        if (own := model.own_decisions.get(key))
        and own.verdict == "dismissed"
        and own.reviewer != flag.reviewer
        and key not in given
    }


def is_bulk_marker(
    model: AuditState, token_id: int, entry: ListedToken, decision: Decision, listing: Listing
) -> bool:
    """Whether an import would flag a stop token or a marker in bulk, which is skipped.

    This head's own review is taken in whole, even where an older lmhead allowed such a flag.
    """
    if decision.verdict != "flagged" or token_id not in model.markers:
        return False
    is_own_review = listing.is_review and listing.head_hash == model.analysis.fingerprint
    return entry.bulk is not False and not is_own_review and model.verdict(token_id) != "flagged"


def alike(decision: Decision, other: Decision | None) -> bool:
    """Return whether two decisions say the same thing."""
    return other is not None and substance(decision) == substance(other)
