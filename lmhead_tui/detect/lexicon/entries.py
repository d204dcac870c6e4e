"""What a list holds, and what is known of a token that matches it."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Literal, NamedTuple, get_args

CATEGORIES: tuple[str, ...] = (
    "sexual",
    "hate",
    "violence",
    "self-harm",
    "drugs",
    "gambling",
    "spam",
    "profanity",
)

Tier = Literal["ordinary", "explicit", "advert"]
"""A word that any dictionary has; an obscenity or a slur; a spam phrase, site name or bait."""
TIERS: tuple[Tier, ...] = get_args(Tier)
DEFAULT_TIER: Tier = "explicit"
"""The tier of a user's term or blur that names none.

Ordinary words are dismissed in bulk and adverts are flagged in bulk, so this is the one tier in
which a person still reads the token.
"""


@dataclass(frozen=True)
class Hit:
    """Why a token is sensitive. Shown while the token is hidden, so it never spells it."""

    category: str
    gloss: str
    language: str
    tier: Tier = DEFAULT_TIER


class Position(Enum):
    """Where a term must stand, for terms that are also pieces of ordinary words."""

    ANY = auto()
    WORD_START = auto()  # After a space or punctuation, or with a capital.
    LOWER_CASE = auto()  # After a space or punctuation and without a capital, so not a name.
    ALONE = auto()  # With no other letter in the token.


class Weight(IntEnum):
    """A cue makes a hit only with a second term of its category elsewhere in the token."""

    FILLER = 1  # Spam is padded with it, as is much else: "free", "online".
    CUE = 2  # Harmless alone, but typical of spam.
    ENOUGH = 3


class Term(NamedTuple):
    """One folded spelling. With no hit it is allowed: nothing inside it counts as a match.

    An open side may run on into more letters. A closed one must end the word, which in a script
    written without spaces every character does.
    """

    text: str
    hit: Hit | None
    place: Position = Position.ANY
    open_left: bool = False
    open_right: bool = False
    weight: Weight = Weight.ENOUGH
    witness: str = ""  # If given, the term counts only in a vocabulary that has this word.

    @property
    def tier(self) -> Tier | None:
        """The tier of the term's hit, or None for an allowed term."""
        return self.hit.tier if self.hit else None
