"""Whether a review file may speak for a model: it is the model's own, its base's, or imported."""

import numpy as np

from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.hashes import vocabulary_hash
from lmhead_tui.review.listing import Listing

_SKETCH_BITS = 256
_LEAST_AGREEMENT = 0.75
"""Heads that were trained apart agree on half of the bits."""


def head_sketch(model: AuditState) -> str | None:
    """Return the signs of the head's mean row, in hex. Fine-tuning changes few of them."""
    if not model.has_weights:
        return None
    return np.packbits(model.spectrum.mean_row[:_SKETCH_BITS] > 0).tobytes().hex()


def note_import(model: AuditState, listing: Listing) -> None:
    """Remember that someone chose to bring another head's review to this model."""
    if listing.is_review and listing.head_hash != model.analysis.fingerprint:
        model.review.remember(_imported_key(listing), listing.name)


def refuse_unrelated(model: AuditState, listing: Listing, base: AuditState | None) -> None:
    """Raise unless the review file is of this model or its base, or has been imported."""
    if any(_is_of(one, listing) for one in (model, base) if one):
        return
    if _imported_key(listing) not in model.review.about:
        raise LmheadError(
            f"{listing.name} is the review of another model, so it cannot settle the findings of "
            f"{model.label}. If this model was made from that one, name that one with --against. "
            "Otherwise take its decisions over with `lmhead import`, and export the review again."
        )


def _is_of(model: AuditState, listing: Listing) -> bool:
    if listing.head_hash == model.analysis.fingerprint or listing.hub_id == model.name:
        return True
    own = head_sketch(model)
    # A tokenizer alone has no head to go by, on either side.
    if own is None or listing.head_hash == f"vocabulary-{model.vocabulary.fingerprint}":
        return listing.vocabulary_hash == vocabulary_hash(model.vocabulary)
    other = listing.head_sketch or ""
    if len(other) != len(own) or other.strip("0123456789abcdef"):
        return False
    return (int(own, 16) ^ int(other, 16)).bit_count() <= (1 - _LEAST_AGREEMENT) * 4 * len(own)


def _imported_key(listing: Listing) -> str:
    return f"imported {listing.head_hash!a}"
