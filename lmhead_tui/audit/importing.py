"""Take decisions in from a file or another review: all of them in one step of undo, or none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lmhead_tui.audit.model import Model
from lmhead_tui.review.decision import (
    Blur,
    Decision,
    VectorNote,
    Verdict,
    category_named,
    current_reviewer,
    now,
)
from lmhead_tui.review.listing import BadRowError, ListedToken, Listing
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.store import Change
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted, some_ids, some_of


@dataclass(frozen=True)
class ImportOptions:
    verdict: Verdict = "flagged"
    """For a row that gives none, as is `category`."""
    category: str | None = None
    overwrite: bool = False
    """Replace decisions that are newer than the imported ones, too."""
    skip_unmatched: bool = False
    """Pass over a written-out token that the vocabulary lacks, which is otherwise a bad row."""
    dry_run: bool = False


@dataclass(frozen=True)
class Unmatched:
    """A decision on a token that this vocabulary lacks."""

    place: str
    id: int | None
    """In the other vocabulary."""
    verdict: Verdict


@dataclass(frozen=True)
class Imported:
    source: str
    imported: int
    """How many tokens got a new or changed decision."""
    unchanged: int
    kept: list[int]
    """The ids whose own decision is newer than the source's, and stays."""
    unmatched: list[Unmatched]
    blurs: int
    vector_notes: int

    def remarks(self) -> Iterator[str]:
        """A sentence for each thing that was not taken in."""
        if self.unchanged:
            yield f"{counted(self.unchanged, 'token')} already had that decision."
        if self.kept:
            yield (
                f"{counted(len(self.kept), 'token')} kept a newer decision ({some_ids(self.kept)})."
                " --overwrite replaces those too."
            )
        if self.unmatched:
            flagged = sum(one.verdict == "flagged" for one in self.unmatched)
            yield (
                f"{counted(len(self.unmatched), 'token')}, {flagged:,} of them flagged, did not "
                f"match any in this vocabulary: {some_of([one.place for one in self.unmatched])}."
            )


def import_listing(
    model: Model, listing: Listing, options: ImportOptions | None = None
) -> Imported:
    options = options or ImportOptions()
    try:
        entries, unmatched = match_entries(listing.decisions, model.vocabulary)
        blur_entries, _ = match_entries(listing.blurs, model.vocabulary)
        if not options.skip_unmatched:
            _refuse_typed(unmatched)
    except BadRowError as error:
        raise error.within(listing.name) from None
    model.review.refresh()
    held = model.decisions
    decisions, kept = {}, []
    for token_id, entry in sorted(entries.items()):
        earlier = held.get(token_id)
        decision = _decision(model, token_id, entry, earlier, options, bulk=len(entries) > 1)
        if earlier and _substance(earlier) == _substance(decision):
            continue
        if earlier and earlier.decided_at > decision.decided_at and not options.overwrite:
            kept.append(token_id)
        else:
            decisions[token_id] = decision
    blurs = {
        token_id: blur
        for token_id, entry in blur_entries.items()
        if (blur := Blur(model.vocabulary.bytes_of(token_id), entry.category or None))
        != model.review.blurs.get(token_id)
        and (options.overwrite or token_id not in model.review.blurs)
    }
    notes = _vector_notes(model, listing, options.overwrite)
    if not options.dry_run:
        model.review.apply(Change(decisions, blurs, notes))
    return Imported(
        source=listing.name,
        imported=len(decisions),
        unchanged=len(entries) - len(decisions) - len(kept),
        kept=kept,
        unmatched=[
            Unmatched(one.place, one.id, one.verdict or options.verdict) for one in unmatched
        ],
        blurs=len(blurs),
        vector_notes=len(notes),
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
    entry: ListedToken,
    earlier: Decision | None,
    options: ImportOptions,
    bulk: bool,
) -> Decision:
    def prose(given: str | None, own: str | None) -> str | None:
        # Only a whole record, which has its time, can say that there is no note.
        if not given:
            return None if given is not None and entry.decided_at else own
        return own if _is_export_of(model, given, own, token_id) else given

    token, verdict = model.vocabulary.bytes_of(token_id), entry.verdict or options.verdict
    category = options.category and category_named(options.category)
    base = earlier or Decision(token, verdict, reviewer="", decided_at="")
    decision = Decision(
        token,
        verdict,
        prose(entry.category or category or entry.category, base.category),
        prose(entry.note, base.note),
        entry.root_cause or base.root_cause,
        bulk if entry.bulk is None else entry.bulk,
        token_id in model.sensitivity.hits and not entry.text
        if entry.hidden is None
        else entry.hidden,
        entry.reviewer or current_reviewer(),
        entry.decided_at or now(),
    )
    if (entry.reviewer, entry.decided_at) == (base.reviewer, base.decided_at):
        # This review's own record has come back, so any change is an edit made since.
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


def _substance(decision: Decision) -> tuple[object, ...]:
    return decision.verdict, decision.category, decision.note, decision.root_cause
