"""lmhead's own review file."""

from typing import Any

from lmhead_tui.review.decision import BLUR_CATEGORIES, VectorNote
from lmhead_tui.review.listing import BadRowError, Listing
from lmhead_tui.review.reading.records import json_array, json_entries, parsed


def review_listing(whole: dict[str, Any], name: str) -> Listing:
    decisions, blurs = (
        json_entries(json_array(whole, f"{noun}s"), noun) for noun in ("decision", "blur")
    )
    for entry in decisions:
        # The gate trusts this file, so nothing in it may come from a default.
        if not entry.verdict or not entry.hash:
            raise BadRowError(entry.place, "it lacks its verdict or its hash")
    for entry in blurs:
        if entry.category not in (*BLUR_CATEGORIES, ""):
            raise BadRowError(entry.place, f"its category is none of {', '.join(BLUR_CATEGORIES)}")
    notes = enumerate(json_array(whole, "vector_notes"), 1)
    criteria = whole.get("criteria")
    return Listing(
        name,
        decisions,
        blurs,
        vector_notes=dict(_vector_note(note, f"vector note {place}") for place, note in notes),
        head_hash=str(whole.get("head_hash")),
        criteria=criteria if isinstance(criteria, dict) else {},
    )


def _vector_note(record: object, place: str) -> tuple[int, VectorNote]:
    match record:
        case {"vector": index, "note": note, "reviewer": reviewer, "noted_at": time}:
            given = {"id": index, "note": note, "reviewer": reviewer, "decided_at": time}
            index, *fields = parsed(given, place).values()
            if index is not None and all(fields):
                return index, VectorNote(*fields)
    raise BadRowError(place, "it lacks its vector, note, reviewer or noted_at")
