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
"""The version of the review file, and the newest that can be read. A new key does not raise it."""
REVIEW_FORMAT = "lmhead-review"


@dataclass(frozen=True)
class ListedToken:
    """A token, named by id, hash or text, and what the file says of it. None means not given."""

    place: str
    id: int | None = None
    hash: str | None = None
    text: str | None = None
    vocabulary_hash: str | None = None
    """The hash of the vocabulary that `id` refers to."""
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
    """The weights on which the token was verified. It comes with `probability`."""
    in_words: bool = False


@dataclass(frozen=True)
class Listing:
    name: str
    """The name of the file or the model, for messages."""
    decisions: Sequence[ListedToken]
    blurs: Sequence[ListedToken] = ()
    """The tokens to hide or show. Each one's `category` is the blur's."""
    vector_notes: Mapping[int, VectorNote] = field(default_factory=dict)
    head_hash: str | None = None
    criteria: Mapping[str, object] | None = None
    """The lexicon and thresholds that the review was made with. Only a review file has them."""
    how_read: Sequence[str] = ()
    """Sentences on how the file was read and what was ignored. They never quote a token."""
    suppress_label: str | None = None
    """Set if the ids are a `suppress_tokens` list: the label that an export gave it, or ""."""
    is_review: bool = False
    """Whether it is a whole review, with complete records. Only those have the fields below."""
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
    """Convert a review's records to a listing's entries, in order of id."""
    return [ListedToken(f"id {key}", **by_hash(key, records[key])) for key in sorted(records)]


def listing_of(review: Review, name: str, head_hash: str) -> Listing:
    """Return all of a review as a listing, so that it can be imported into another."""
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
