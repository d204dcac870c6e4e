"""A model as a set of review files has it, whatever has been decided on this machine."""

import copy
from collections.abc import Sequence

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.importing import import_listing
from lmhead_tui.review.listing import Listing
from lmhead_tui.review.store import Review


def with_reviews(model: AuditState, listings: Sequence[Listing]) -> tuple[AuditState, list[str]]:
    """A copy of the model with the files merged in memory, and what was not taken in.

    The copy lists their conflicts. This machine's review is neither read nor changed.
    """
    merged = copy.copy(model)
    merged.review = Review(None)
    remarks = []
    # Whatever the files' order, a token that one of them marks as sensitive stays a finding.
    for listing in listings:
        marks = [one for one in listing.blurs if one.category]
        import_listing(merged, Listing(listing.name, [], marks))
    for listing in listings:
        named = f"{listing.name}: " if len(listings) > 1 else ""
        remarks += [named + one for one in import_listing(merged, listing).omissions()]
    return merged, remarks
