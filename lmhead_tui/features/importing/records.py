"""What an import adds besides decisions on tokens. Each function gives only what is new."""

from collections.abc import Mapping
from dataclasses import replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.decision import (
    Acceptance,
    Blur,
    Signature,
    StandingDecision,
    StoredRun,
    VectorNote,
)
from lmhead_tui.review.disagreement import Decided, in_place_of, merged, substance
from lmhead_tui.review.listing import ListedToken, Listing
from lmhead_tui.vocabulary.literal import literal


def new_standing(
    model: AuditState, listing: Listing, overwrite: bool
) -> dict[str, StandingDecision]:
    held = model.review.standing
    outcomes = dict(held)
    for given in listing.standing:
        if own := outcomes.get(given.key):
            note = own.note if is_export_of(model, given.note, own.note) else given.note
            outcomes[given.key] = merged_or_overwritten(own, replace(given, note=note), overwrite)
        else:
            outcomes[given.key] = given
    return {key: one for key, one in outcomes.items() if one != held.get(key)}


def new_blurs(
    model: AuditState, entries: Mapping[int, ListedToken], overwrite: bool
) -> dict[int, Blur]:
    held = model.review.blurs
    return {
        token_id: blur
        for token_id, entry in entries.items()
        if (blur := Blur(model.vocabulary.bytes_of(token_id), entry.category or None))
        != held.get(token_id)
        and (overwrite or token_id not in held)
    }


def new_acceptances(model: AuditState, listing: Listing, overwrite: bool) -> dict[str, Acceptance]:
    return {
        given.key: given
        for given in listing.acceptances
        if (own := model.review.acceptances.get(given.key)) is None
        or (
            not is_export_of(model, given.reason, own.reason)
            and (overwrite or given.accepted_at >= own.accepted_at)
        )
    }


def new_signatures(model: AuditState, listing: Listing) -> dict[str, Signature]:
    """Return the signatures to take in. One on this head wins, and then the later one."""

    def rank(signature: Signature) -> tuple[bool, str]:
        return signature.head_hash == model.analysis.fingerprint, signature.signed_at

    def is_same(given: Signature, own: Signature) -> bool:
        is_blurred = is_export_of(model, given.statement, own.statement)
        return own == (replace(given, statement=own.statement) if is_blurred else given)

    return {
        given.key: given
        for given in listing.signatures
        if (own := model.review.signatures.get(given.key)) is None
        or (rank(given) >= rank(own) and not is_same(given, own))
    }


def new_runs(model: AuditState, listing: Listing) -> dict[str, StoredRun]:
    """Return the runs to take in. Those of another head are of no use, and are left out."""
    held = model.review.runs
    return {
        given.files_hash: given
        for given in (listing.runs if listing.head_hash == model.analysis.fingerprint else ())
        if given.files_hash not in held or given.ran_at > held[given.files_hash].ran_at
    }


def new_vector_notes(model: AuditState, listing: Listing, overwrite: bool) -> dict[int, VectorNote]:
    if listing.head_hash != model.analysis.fingerprint:
        return {}
    return {
        index: given
        for index, given in listing.vector_notes.items()
        if index < len(model.spectrum.singular_values)
        and (
            (own := model.review.vector_notes.get(index)) is None
            or (
                not is_export_of(model, given.note, own.note)
                and (overwrite or given.noted_at >= own.noted_at)
            )
        )
    }


def merged_or_overwritten(held: Decided, given: Decided, overwrite: bool) -> Decided:
    """Merge two decisions or, with `overwrite`, let the given one replace the held one."""
    if not overwrite:
        return merged(held, given)
    if given.dissent:
        return given
    return (
        held
        if substance(held) == substance(given) and not held.dissent
        else in_place_of(held, given)
    )


def is_export_of(model: AuditState, given: str, own: str | None, about: int | None = None) -> bool:
    """Whether `given` is only `own` as an export blurs it, and so must not replace it."""
    forms = (own, model.prose(own, False, about))
    return any(form and literal(form) == literal(given) for form in forms)
