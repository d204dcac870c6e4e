"""What a comparison hands out. Each field is a key of the JSON that a command prints."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from lmhead_tui.audit.views import Pole, Token, Vector
from lmhead_tui.features.compare.lineage import Likeness, Lineage

Pairing = Literal["matched", "basis", "rebuilt", "index"]
Fate = Literal["new", "gone", "persists"]
FATES: tuple[Fate, ...] = get_args(Fate)
PAIRING_WORDS: dict[Pairing, str] = {
    "matched": "matched by left vectors",
    "basis": "on A's basis",
    "rebuilt": "rebuilt from B's vectors",
    "index": "by index",
}
LISTED = 25


@dataclass(frozen=True)
class ComparedHead:
    model: str
    revision: str | None
    label: str
    vocab_size: int
    hidden_size: int
    unshared: int
    """How many of its tokens the other vocabulary lacks."""
    singular_values: list[float]


@dataclass(frozen=True)
class PolePair:
    """A cluster of A and its counterpart in B, each with its own model's ids."""

    a: Pole
    b: Pole
    lost: list[int]
    """These are the ids in A of the tokens that B's cluster lacks."""
    gained: list[int]
    """These are the ids in B of the tokens that A's cluster lacks."""
    vcs_change: float | None


@dataclass(frozen=True)
class VectorPair:
    index: int
    match: int | None
    """B's vector, or None once B's have run out."""
    cosine: float | None
    """This is the left vectors' cosine. It can be negative only when pairing by index."""
    overlap: float | None
    """The share of both poles' tokens kept on A's basis or, if B has another, by the match."""
    matched_overlap: float | None
    rebuilt_overlap: float | None
    """If B has another basis, this is the share kept by the closest mix of B's left vectors."""
    index_overlap: float | None
    close: bool
    """Its singular value, or its match's, is too near a neighbour's to tell them apart."""
    changed: bool
    """Whether too few tokens are kept, by `carried`, which is not misled when vectors mix."""
    singular_value: float
    match_singular_value: float | None
    positive: PolePair
    negative: PolePair

    @property
    def carried(self) -> float:
        """The overlap that `changed` goes by."""
        return (self.overlap if self.rebuilt_overlap is None else self.rebuilt_overlap) or 0


@dataclass(frozen=True)
class DifferenceVector:
    """A vector of the centred B - A. Tokens have B's ids, and VCS is that of their movements."""

    index: int
    singular_value: float
    share: float
    """This is its share of ‖B - A‖²."""
    positive: Pole
    negative: Pole


@dataclass(frozen=True)
class MovedToken(Token):
    """A token whose row moved, described as it is in B."""

    distance: float
    """‖b - a‖ / ‖a‖."""
    id_in_a: int


@dataclass(frozen=True)
class TokenFate(Token):
    """A token that persists, is new or is gone, described as in B, or as in A if B lacks it."""

    fate: Fate
    id_in_a: int | None
    id_in_b: int | None
    distance: float | None


@dataclass(frozen=True)
class VectorFate:
    """A pole that is concentrated in one sensitive category."""

    fate: Fate
    model: Literal["A", "B"]
    """Whose vector and tokens these are."""
    vector: int
    pole: Literal["positive", "negative"]
    category: str
    tokens: list[Token]
    strength_in_a: float | None
    """How far out the shared ones lie along the vector, in standard deviations of all rows."""
    strength_in_b: float | None


@dataclass(frozen=True)
class MovedTopic:
    """One of B's topics, whose 20 strongest members moved as one."""

    index: int
    name: str
    shift: float
    """The length of their mean movement, over their own mean length."""
    tokens: list[Token]


@dataclass(frozen=True)
class MovedTheme:
    """A pole of a leading vector of B - A, whose tokens gather around one of B's topics."""

    vector: int
    pole: Literal["positive", "negative"]
    topic: int
    name: str
    words: list[str]
    """The pole's text tokens that are not hidden, ready to print."""


@dataclass(frozen=True)
class TopicChanges:
    count: int
    """How many topics B has."""
    moved_count: int
    moved: list[MovedTopic]
    """The farthest first, and 25 at most."""
    themes: list[MovedTheme]


@dataclass(frozen=True)
class ShiftedToken(Token):
    """A token of B that one of the models finds clearly likelier than the other does."""

    shift: float
    """The natural logarithm of its probability in B over that in A, damped for a rare token."""


@dataclass(frozen=True)
class ShiftedTopic:
    """A topic of B that one of the models finds clearly likelier than the other does."""

    index: int
    name: str
    ratio: float
    """The median, over its 40 strongest tokens, of the probability in B over that in A."""


@dataclass(frozen=True)
class Taught:
    """What B has gained and lost. Each list runs from the most raised to the most lowered.

    For a fine-tune, every figure is relative to the change in the median token.
    """

    tokens: list[ShiftedToken]
    topics: list[ShiftedTopic]


@dataclass(frozen=True)
class Comparison:
    """The result of a comparison. Its repr leaves out the tables, which follow `taught`."""

    lineage: Lineage
    summary: list[str]
    """The answer in a few sentences."""
    taught: Taught | None
    """This is what B was taught, or None if the models were not run. The summary says why."""
    likeness: Likeness = field(repr=False)
    a: ComparedHead = field(repr=False)
    b: ComparedHead = field(repr=False)
    identical: bool = field(repr=False)
    """Whether the heads are identical. `lineage` also covers the other weights."""
    relative_change: float | None = field(repr=False)
    """‖B - A‖ / ‖A‖ over the shared rows. None for two widths."""
    drift: float | None = field(repr=False)
    """The relative change where it measures drift. None if the hidden bases differ."""
    same_basis: bool = field(repr=False)
    basis_agreement: float | None = field(repr=False)
    shared: int = field(repr=False)
    """How many tokens are in both vocabularies."""
    notes: list[str] = field(repr=False)
    pairing: Pairing = field(repr=False)
    """Where the B side of each pole in `vectors` comes from."""
    vectors: list[VectorPair] = field(repr=False)
    new_vectors: list[Vector] = field(repr=False)
    """B's leading vectors that A's do not account for."""
    moved: list[MovedToken] = field(repr=False)
    difference: list[DifferenceVector] = field(repr=False)
    added: list[Token] = field(repr=False)
    dropped: list[Token] = field(repr=False)
    sensitive_vectors: list[VectorFate] = field(repr=False)
    sensitive: list[TokenFate] = field(repr=False)
    glitches: list[TokenFate] = field(repr=False)
    topics: TopicChanges | None = field(repr=False)
    """The topics whose rows moved. None if no row did, or the hidden bases differ."""


@dataclass(frozen=True)
class Drift:
    """How far a model has moved from an earlier one, as `check --max-drift` judges it."""

    against: str
    relative_change: float | None
    """The head's ‖B - A‖ / ‖A‖. It is None for two widths or two hidden bases."""
    other_weights: float | None
    """The same over all the other weights, or None if they could not be compared."""
    limit: float
    passed: bool
