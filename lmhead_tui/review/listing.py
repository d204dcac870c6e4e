"""What a file or another review says about tokens, before it is matched to a vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lmhead_tui.review.decision import RootCause, VectorNote, Verdict

FORMAT_VERSION = 1
"""Of the review file and the exports. Adding a key does not raise it."""
REVIEW_FORMAT = "lmhead-review"


@dataclass(frozen=True)
class Entry:
    """One token, named in any of three ways, and what is said of it. None is unsaid."""

    place: str
    """As in "line 4". Messages give this and never the cells, which may be sensitive."""
    id: int | None = None
    hash: str | None = None
    text: str | None = None
    vocabulary_hash: str | None = None
    """Of the vocabulary in which `id` counts."""
    sensitive: str | None = None
    verdict: Verdict | None = None
    category: str | None = None
    note: str | None = None
    root_cause: RootCause | None = None
    bulk: bool | None = None
    hidden: bool | None = None
    reviewer: str | None = None
    decided_at: str | None = None


@dataclass(frozen=True)
class Listing:
    name: str
    """Of the file or the model, for messages."""
    decisions: Sequence[Entry]
    blurs: Sequence[Entry] = ()
    """Each one's `category` is the blur's."""
    vector_notes: Mapping[int, VectorNote] = field(default_factory=dict)
    head_hash: str | None = None
    criteria: Mapping[str, object] | None = None
    """Only a review file has them."""
