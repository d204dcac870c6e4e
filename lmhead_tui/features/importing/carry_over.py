"""Bring another checkpoint's review to this one. Tokens are matched by their exact bytes."""

from dataclasses import replace

from lmhead_tui.audit.proofs import proofs_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.importing import Imported, ImportOptions, import_listing
from lmhead_tui.review.listing import entries_of, listing_of
from lmhead_tui.review.store import Review, StoredReview
from lmhead_tui.review.stored_reviews import stored_reviews


def earlier_review(model: AuditState) -> StoredReview | None:
    """Return the review to offer on opening a head that has no decisions yet, if any."""
    return None if model.review.decisions or model.review.standing else latest_review(model)


def latest_review(model: AuditState) -> StoredReview | None:
    """The latest review of other weights under this model's name, or else of its vocabulary."""
    others = [one for one in stored_reviews() if one.path != model.review.path and one.has_content]
    same_name = [one for one in others if one.model == model.name]
    same_vocabulary = [one for one in others if one.vocabulary == model.vocabulary.fingerprint]
    # A review with decisions comes before one that holds only the results of `verify`.
    return min(
        [*same_name, *same_vocabulary], key=lambda one: not one.last_decided_at, default=None
    )


def carry_over(
    model: AuditState, offer: StoredReview, options: ImportOptions | None = None
) -> Imported:
    """Import a stored review as one step of undo. Each decision keeps its reviewer and time."""
    listing = listing_of(Review(offer.path), offer.model, offer.head_hash)
    return import_listing(model, listing, options)


def carry_from(
    model: AuditState, other: AuditState, options: ImportOptions | None = None
) -> Imported:
    """Import the review of another model, which may have any vocabulary."""
    other.review.refresh()
    glitches, fine = map(entries_of, proofs_of(other))
    listing = listing_of(other.review, other.label, other.analysis.fingerprint)
    if not any((listing.decisions, listing.blurs, listing.standing, listing.acceptances, glitches)):
        raise LmheadError(
            f"{other.label} has no review to carry over. Name a reviewed model. If its weights "
            "have changed since it was reviewed, find that review with `lmhead reviews`."
        )
    return import_listing(
        model, replace(listing, proven_glitches=glitches, proven_fine=fine), options
    )
