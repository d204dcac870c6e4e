"""Take decisions in from a file or another review: all of them in one step of undo, or none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lmhead_tui.audit.coverage import covered
from lmhead_tui.audit.imported import Imported, Unmatched
from lmhead_tui.audit.markers import skipped_markers
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.proofs import imported_proofs
from lmhead_tui.audit.suppressed import without_the_models_own
from lmhead_tui.review.decision import (
    MOST_CHARACTERS,
    Acceptance,
    Blur,
    Decision,
    Signature,
    StandingDecision,
    VectorNote,
    Verdict,
    category_named,
    checked_prose,
    current_reviewer,
    filter_key,
    now,
)
from lmhead_tui.review.disagreement import Decided, in_conflict, in_place_of, merged, substance
from lmhead_tui.review.listing import BadRowError, ListedToken, Listing
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.store import Change
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import some_of

__all__ = ["ImportOptions", "Imported", "import_listing"]


@dataclass(frozen=True)
class ImportOptions:
    verdict: Verdict = "flagged"
    """For a row that gives none, as is `category`."""
    category: str | None = None
    overwrite: bool = False
    """Let the source win over newer decisions and over other reviewers' flags."""
    skip_unmatched: bool = False
    """Pass over a written-out token that the vocabulary lacks, which is otherwise a bad row."""
    dry_run: bool = False


def import_listing(
    model: Model, listing: Listing, options: ImportOptions | None = None
) -> Imported:
    options = options or ImportOptions()
    checked_prose(options.category or "", "category")
    listing = without_the_models_own(model, listing)
    model.review.refresh()
    try:
        entries, unmatched = match_entries(listing.decisions, model.vocabulary)
        blur_entries, _ = match_entries(listing.blurs, model.vocabulary)
        glitches, fine = imported_proofs(model, listing)
        _refuse_long_notes(listing)
        if not options.skip_unmatched:
            _refuse_typed(unmatched)
    except BadRowError as error:
        raise error.within(listing.name) from None
    held = model.decisions
    given = {key: _decision(model, key, entries, listing, options) for key in sorted(entries)}
    skipped = [
        key for key in given if _is_bulk_marker(model, key, entries[key], given[key], listing)
    ]
    outcomes = {
        key: _outcome(held.get(key), decision, entries[key], listing, options.overwrite)
        for key, decision in given.items()
        if key not in skipped
    }
    standing = _standing(model, listing, options.overwrite)
    disputed = {} if options.overwrite else _under_new_flags(model, standing, given)
    change = Change(
        {key: one for key, one in (outcomes | disputed).items() if one != held.get(key)},
        _blurs(model, blur_entries, options.overwrite),
        _vector_notes(model, listing, options.overwrite),
        standing,
        _acceptances(model, listing, options.overwrite),
        _signatures(model, listing),
        glitches,
        fine,
    )
    conflicts = sorted(
        [
            *disputed,
            *(key for key, one in outcomes.items() if _is_news(one, given[key], held.get(key))),
        ]
    )
    taken = {key for key, one in outcomes.items() if not _alike(one, held.get(key))}
    others = outcomes.keys() - taken - {*conflicts}
    kept = [key for key in sorted(others) if not _alike(outcomes[key], given[key])]
    result = Imported(
        source=listing.name,
        imported=len(taken),
        unchanged=len(others) - len(kept),
        kept=kept,
        unmatched=[
            Unmatched(one.place, one.id, one.verdict or options.verdict) for one in unmatched
        ],
        blurs=len(change.blurs),
        vector_notes=len(change.vector_notes),
        conflicts=conflicts,
        filter_conflicts=[one.filter for one in standing.values() if one.dissent],
        reversed_flags=[
            key
            for key in sorted(taken)
            if (model.verdict(key), outcomes[key].verdict) == ("flagged", "dismissed")
        ],
        skipped=skipped,
        standing=len(standing),
        acceptances=len(change.acceptances),
        signatures=len(change.signatures),
        proofs=len(glitches) + len(fine),
        how_read=[*listing.how_read],
        warnings=[skipped_markers(model, skipped)] if skipped else [],
    )
    if not options.dry_run:
        model.review.apply(change)
    return result


def _alike(decision: Decision, other: Decision | None) -> bool:
    return other is not None and substance(decision) == substance(other)


def _is_news(outcome: Decision, given: Decision, held: Decision | None) -> bool:
    """Whether the outcome is a conflict that the source brought, or takes part in."""
    agreed = held is not None and held.verdict == given.verdict and not given.dissent
    return bool(outcome.dissent) and not agreed


def _is_bulk_marker(
    model: Model, token_id: int, entry: ListedToken, decision: Decision, listing: Listing
) -> bool:
    """This head's own review comes back whole, even where an older lmhead allowed such a flag."""
    if decision.verdict != "flagged" or token_id not in model.markers:
        return False
    is_own_review = listing.is_review and listing.head_hash == model.analysis.fingerprint
    return entry.bulk is not False and not is_own_review and model.verdict(token_id) != "flagged"


def _outcome(
    held: Decision | None, given: Decision, entry: ListedToken, listing: Listing, overwrite: bool
) -> Decision:
    """The token's decision after the import."""
    if held is None:
        return given
    if held.standing:
        if _alike(given, held) and not listing.is_review:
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
        return _merged(held, given, overwrite)
    if held.verdict != given.verdict:
        # A plain list does not say who made it or when, so it is never a change of mind.
        return in_conflict(
            held, given if given.verdict == "flagged" else replace(given, note=entry.note or None)
        )
    if _alike(given, held):
        return held
    return replace(given, dissent=held.dissent, overrules=held.overrules)


def _merged(held: Decided, given: Decided, overwrite: bool) -> Decided:
    if not overwrite:
        return merged(held, given)
    if given.dissent:
        return given
    return (
        held
        if substance(held) == substance(given) and not held.dissent
        else in_place_of(held, given)
    )


def _standing(model: Model, listing: Listing, overwrite: bool) -> dict[str, StandingDecision]:
    held = model.review.standing
    outcomes = dict(held)
    for given in listing.standing:
        if own := outcomes.get(given.key):
            note = own.note if _is_export_of(model, given.note, own.note) else given.note
            outcomes[given.key] = _merged(own, replace(given, note=note), overwrite)
        else:
            outcomes[given.key] = given
    return {key: one for key, one in outcomes.items() if one != held.get(key)}


def _under_new_flags(
    model: Model, standing: Mapping[str, StandingDecision], given: Mapping[int, Decision]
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


def _blurs(model: Model, entries: Mapping[int, ListedToken], overwrite: bool) -> dict[int, Blur]:
    held = model.review.blurs
    return {
        token_id: blur
        for token_id, entry in entries.items()
        if (blur := Blur(model.vocabulary.bytes_of(token_id), entry.category or None))
        != held.get(token_id)
        and (overwrite or token_id not in held)
    }


def _acceptances(model: Model, listing: Listing, overwrite: bool) -> dict[str, Acceptance]:
    return {
        given.key: given
        for given in listing.acceptances
        if (own := model.review.acceptances.get(given.key)) is None
        or (
            not _is_export_of(model, given.reason, own.reason)
            and (overwrite or given.accepted_at >= own.accepted_at)
        )
    }


def _signatures(model: Model, listing: Listing) -> dict[str, Signature]:
    """A signer's later signature replaces the earlier, but one on this head outranks any other."""

    def rank(signature: Signature) -> tuple[bool, str]:
        return signature.head_hash == model.analysis.fingerprint, signature.signed_at

    def is_same(given: Signature, own: Signature) -> bool:
        is_blurred = _is_export_of(model, given.statement, own.statement)
        return own == (replace(given, statement=own.statement) if is_blurred else given)

    return {
        given.reviewer: given
        for given in listing.signatures
        if (own := model.review.signatures.get(given.reviewer)) is None
        or (rank(given) >= rank(own) and not is_same(given, own))
    }


def _refuse_long_notes(listing: Listing) -> None:
    """lmhead's own records, which have a hash, may be from before there was a limit."""
    for entry in listing.decisions:
        if (
            not entry.hash
            and max(len(entry.note or ""), len(entry.category or "")) > MOST_CHARACTERS
        ):
            raise BadRowError(
                entry.place, f"its note or category is over {MOST_CHARACTERS:,} characters long"
            )


def _refuse_typed(unmatched: list[ListedToken]) -> None:
    """A hash that matches nothing is from another vocabulary, but text may be a slip."""
    if places := [entry.place for entry in unmatched if not entry.hash]:
        raise BadRowError(
            some_of(places),
            "the vocabulary has no such token. Case and a leading space count. Mend or remove "
            "each, or give --skip-unmatched",
        )


def _decision(
    model: Model,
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
        return own if _is_export_of(model, given, own, token_id) else given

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
    if is_own_row and not listing.is_review and not _alike(decision, held):
        # A table exported from this review has come back, so the change is an edit made since.
        return replace(decision, reviewer=current_reviewer(), decided_at=now())
    return decision


def _vector_notes(model: Model, listing: Listing, overwrite: bool) -> dict[int, VectorNote]:
    if listing.head_hash != model.analysis.fingerprint:
        return {}
    return {
        index: given
        for index, given in listing.vector_notes.items()
        if index < len(model.spectrum.singular_values)
        and (
            (own := model.review.vector_notes.get(index)) is None
            or (
                not _is_export_of(model, given.note, own.note)
                and (overwrite or given.noted_at >= own.noted_at)
            )
        )
    }


def _is_export_of(model: Model, given: str, own: str | None, about: int | None = None) -> bool:
    """An export blurs and escapes a note. That must not come back in the place of the original."""
    forms = (own, model.prose(own, False, about))
    return any(form and literal(form) == literal(given) for form in forms)
