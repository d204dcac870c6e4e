"""Take decisions in from a file or another review: all of them in one step of undo, or none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lmhead_tui.audit.kinship import note_import
from lmhead_tui.audit.markers import skipped_markers
from lmhead_tui.audit.proofs import imported_proofs
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.importing.decisions import (
    alike,
    decision_of,
    is_bulk_marker,
    outcome_of,
    under_new_flags,
)
from lmhead_tui.features.importing.options import ImportOptions
from lmhead_tui.features.importing.records import (
    new_acceptances,
    new_blurs,
    new_runs,
    new_signatures,
    new_standing,
    new_vector_notes,
)
from lmhead_tui.features.importing.result import Imported, Unmatched
from lmhead_tui.features.importing.suppressed import without_the_models_own
from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.decision import (
    MOST_CHARACTERS,
    Decision,
    checked_prose,
)
from lmhead_tui.review.listing import ListedToken, Listing
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.store import Change
from lmhead_tui.wording import some_of


def import_listing(
    model: AuditState, listing: Listing, options: ImportOptions | None = None
) -> Imported:
    options = options or ImportOptions()
    checked_prose(options.category or "", "category")
    listing, overwrite = without_the_models_own(model, listing), options.overwrite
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
    given = {key: decision_of(model, key, entries, listing, options) for key in sorted(entries)}
    skipped = [k for k in given if is_bulk_marker(model, k, entries[k], given[k], listing)]
    outcomes = {
        key: outcome_of(held.get(key), decision, entries[key], listing, overwrite)
        for key, decision in given.items()
        if key not in skipped
    }
    standing = new_standing(model, listing, overwrite)
    disputed = {} if overwrite else under_new_flags(model, standing, given)
    change = Change(
        {key: one for key, one in (outcomes | disputed).items() if one != held.get(key)},
        new_blurs(model, blur_entries, overwrite),
        new_vector_notes(model, listing, overwrite),
        standing,
        new_acceptances(model, listing, overwrite),
        new_signatures(model, listing),
        glitches,
        fine,
        new_runs(model, listing),
    )
    if not options.dry_run:
        model.review.apply(change)
        note_import(model, listing)
    tally = _tally(held, given, outcomes)
    return Imported(
        source=listing.name,
        imported=len(tally.taken),
        unchanged=len(tally.unchanged),
        kept=tally.kept,
        unmatched=[
            Unmatched(one.place, one.id, one.verdict or options.verdict) for one in unmatched
        ],
        blurs=len(change.blurs),
        vector_notes=len(change.vector_notes),
        conflicts=sorted([*disputed, *tally.conflicts]),
        filter_conflicts=[one.filter for one in standing.values() if one.dissent],
        reversed_flags=tally.reversed_flags,
        skipped=skipped,
        standing=len(standing),
        acceptances=len(change.acceptances),
        signatures=len(change.signatures),
        proofs=len(glitches) + len(fine),
        how_read=[*listing.how_read],
        warnings=[skipped_markers(model, skipped)] if skipped else [],
    )


@dataclass
class _Tally:
    taken: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    conflicts: list[int] = field(default_factory=list)
    reversed_flags: list[int] = field(default_factory=list)


def _tally(
    held: Mapping[int, Decision], given: Mapping[int, Decision], outcomes: Mapping[int, Decision]
) -> _Tally:
    tally = _Tally()
    for key, outcome in outcomes.items():
        before = held[key].verdict if key in held else None
        # A source that only agrees with a flag has no part in the conflict over it.
        is_conflict = outcome.dissent and (before != given[key].verdict or given[key].dissent)
        if is_conflict:
            tally.conflicts.append(key)
        if (before, outcome.verdict) == ("flagged", "dismissed"):
            tally.reversed_flags.append(key)
        if not alike(outcome, held.get(key)):
            tally.taken.append(key)
        elif not is_conflict:
            (tally.unchanged if alike(outcome, given[key]) else tally.kept).append(key)
    return tally


def _refuse_long_notes(listing: Listing) -> None:
    """Refuse long notes, except in lmhead's own records, which may predate the limit."""
    for entry in listing.decisions:
        if (
            not entry.hash
            and max(len(entry.note or ""), len(entry.category or "")) > MOST_CHARACTERS
        ):
            raise BadRowError(
                entry.place, f"its note or category is over {MOST_CHARACTERS:,} characters long"
            )


def _refuse_typed(unmatched: list[ListedToken]) -> None:
    """Refuse typed text that is no token, as a likely slip. An unmatched hash is let through."""
    if places := [entry.place for entry in unmatched if not entry.hash]:
        raise BadRowError(
            some_of(places),
            "the vocabulary has no such token. Case and a leading space count. Mend or remove "
            "each, or give --skip-unmatched",
        )
