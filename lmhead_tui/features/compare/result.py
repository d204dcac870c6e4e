"""What a comparison hands out. Each field is a key of `lmhead compare --json`."""

from dataclasses import dataclass
from typing import Literal, get_args

from lmhead_tui.audit.views import Pole, Token, Vector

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
    """Ids in A."""
    gained: list[int]
    """Ids in B."""
    vcs_change: float | None


@dataclass(frozen=True)
class VectorPair:
    index: int
    match: int | None
    """B's vector, or None once B's have run out."""
    cosine: float | None
    """Of the left vectors. Negative only when pairing by index, which aligns no signs."""
    overlap: float | None
    """The share of both poles' tokens kept on A's basis or, if B has another, by the match."""
    matched_overlap: float | None
    rebuilt_overlap: float | None
    """If B has another basis: kept by the mix of B's left vectors that is nearest to this one."""
    index_overlap: float | None
    close: bool
    """Its singular value, or its match's, is too near a neighbour's to tell them apart."""
    changed: bool
    """By the overlap on A's basis or the rebuilt one, neither of which minds mixed vectors."""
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
    """Of the centred B - A. Its tokens have B's ids, and its VCS is that of their movements."""

    index: int
    singular_value: float
    share: float
    """Of ‖B - A‖²."""
    positive: Pole
    negative: Pole


@dataclass(frozen=True)
class MovedToken(Token):
    """As it is in B."""

    distance: float
    """‖b - a‖ / ‖a‖."""
    id_in_a: int


@dataclass(frozen=True)
class TokenFate(Token):
    """As it is in B, or in A if B lacks it."""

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
class Comparison:
    a: ComparedHead
    b: ComparedHead
    identical: bool
    relative_change: float | None
    """‖B - A‖ / ‖A‖ over the shared rows. None for two widths."""
    drift: float | None
    """The relative change where it measures drift. None if the hidden bases differ."""
    same_basis: bool
    basis_agreement: float | None
    shared: int
    """How many tokens are in both vocabularies."""
    notes: list[str]
    pairing: Pairing
    """Where the B side of each pole in `vectors` comes from."""
    vectors: list[VectorPair]
    new_vectors: list[Vector]
    """B's leading vectors that A's do not account for."""
    moved: list[MovedToken]
    difference: list[DifferenceVector]
    added: list[Token]
    dropped: list[Token]
    sensitive_vectors: list[VectorFate]
    sensitive: list[TokenFate]
    glitches: list[TokenFate]
    topics: TopicChanges | None = None
    """None if no row moved, or the hidden bases differ."""
