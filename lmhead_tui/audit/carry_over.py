"""Bring another checkpoint's review to this one. Tokens are matched by their exact bytes."""

from lmhead_tui.audit.importing import Imported, ImportOptions, import_listing
from lmhead_tui.audit.model import Model
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.listing import listing_of
from lmhead_tui.review.store import Review, StoredReview, stored_reviews


def earlier_review(model: Model) -> StoredReview | None:
    """What to offer on opening a head that has no decisions yet."""
    return None if model.review.decisions else latest_review(model)


def latest_review(model: Model) -> StoredReview | None:
    """Of the other heads with this vocabulary, the review that has the latest decision."""
    others = [
        stored
        for stored in stored_reviews(model.vocabulary.fingerprint)
        if stored.path != model.review.path
    ]
    return max(others, key=lambda one: (one.last_decided_at, one.decisions), default=None)


def carry_over(model: Model, offer: StoredReview, options: ImportOptions | None = None) -> Imported:
    """Each decision keeps its reviewer and time. It is one step of undo."""
    return import_listing(model, listing_of(Review(offer.path), offer.model), options)


def carry_from(model: Model, other: Model, options: ImportOptions | None = None) -> Imported:
    """`other` may have any vocabulary."""
    other.review.refresh()
    if not other.review.decisions and not other.review.blurs:
        raise LmheadError(f"{other.label} has no review to carry over. Name a reviewed model.")
    return import_listing(model, listing_of(other.review, other.label), options)
