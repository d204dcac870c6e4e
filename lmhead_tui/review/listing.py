"""What a file or another review says about tokens, before it is matched to a vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lmhead_tui.review.decision import (
    Acceptance,
    Blur,
    Decision,
    Opinion,
    Proof,
    RootCause,
    Signature,
    StandingDecision,
    StoredRun,
    VectorNote,
    Verdict,
)
from lmhead_tui.review.hashes import token_hash
from lmhead_tui.review.store import Review

FORMAT_VERSION = 3
"""Of the review file, and so the newest that can be read. Adding a key does not raise it."""
REVIEW_FORMAT = "lmhead-review"


@dataclass(frozen=True)
class ListedToken:
    """One token, named in any of three ways, and what is said of it. None is unsaid."""

    place: str
    id: int | None = None
    hash: str | None = None
    text: str | None = None
    vocabulary_hash: str | None = None
    """Of the vocabulary in which `id` counts."""
    verdict: Verdict | None = None
    category: str | None = None
    note: str | None = None
    root_cause: RootCause | None = None
    bulk: bool | None = None
    hidden: bool | None = None
    reviewer: str | None = None
    decided_at: str | None = None
    dissent: tuple[Opinion, ...] = ()
    overrules: tuple[Opinion, ...] = ()
    probability: float | None = None
    weights_hash: str | None = None
    """With `probability`, for a proof."""
    in_words: bool = False


@dataclass(frozen=True)
class Listing:
    name: str
    """Of the file or the model, for messages."""
    decisions: Sequence[ListedToken]
    blurs: Sequence[ListedToken] = ()
    """Each one's `category` is the blur's."""
    vector_notes: Mapping[int, VectorNote] = field(default_factory=dict)
    head_hash: str | None = None
    criteria: Mapping[str, object] | None = None
    """Only a review file has them."""
    how_read: Sequence[str] = ()
    """Sentences on how the file was read and what was ignored. They never quote a token."""
    suppress_label: str | None = None
    """Set if the ids are a `suppress_tokens` list: the label that an export gave it, or ""."""
    is_review: bool = False
    """Whether it is a whole review, whose records are complete. Only then has it any of these:"""
    standing: Sequence[StandingDecision] = ()
    acceptances: Sequence[Acceptance] = ()
    signatures: Sequence[Signature] = ()
    proven_glitches: Sequence[ListedToken] = ()
    proven_fine: Sequence[ListedToken] = ()
    runs: Sequence[StoredRun] = ()
    head_sketch: str | None = None
    """A few bits of the head that fine-tuning leaves alone. See `audit/kinship.py`."""
    vocabulary_hash: str | None = None
    hub_id: str | None = None


def by_hash(token_id: int, record: Decision | Blur | Proof) -> dict[str, Any]:
    """A record's stored fields, with a hash in the place of the token's bytes."""
    fields = {key: value for key, value in vars(record).items() if key not in ("token", "standing")}
    return {"id": token_id, "hash": token_hash(record.token), **fields}


def entries_of(records: Mapping[int, Decision | Blur | Proof]) -> list[ListedToken]:
    return [ListedToken(f"id {key}", **by_hash(key, records[key])) for key in sorted(records)]


def listing_of(review: Review, name: str, head_hash: str) -> Listing:
    return Listing(
        name,
        entries_of(review.decisions),
        entries_of(review.blurs),
        vector_notes=review.vector_notes,
        head_hash=head_hash,
        is_review=True,
        standing=[*review.standing.values()],
        acceptances=[*review.acceptances.values()],
        signatures=[*review.signatures.values()],
        proven_glitches=entries_of(review.proven_glitches),
        proven_fine=entries_of(review.proven_fine),
        runs=[*review.runs.values()],
    )
