"""The records of a review: what a person decided, accepted or signed, and what was verified."""

import getpass
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, get_args

from lmhead_tui.detect.lexicon.entries import CATEGORIES
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.hashes import content_hash

MOST_CHARACTERS = 10_000
"""The longest that a note, a category, a reason or a statement may be."""
BLUR_CATEGORIES = ("other", *CATEGORIES)
Verdict = Literal["flagged", "dismissed"]
RootCause = Literal["A", "B", "C", "D"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ROOT_CAUSES: dict[RootCause, str] = {
    "A": "deliberate",
    "B": "known but not removed",
    "C": "inadvertent",
    "D": "a difference of definition",
}


def current_reviewer() -> str:
    """Return the reviewer's name: `LMHEAD_REVIEWER`, or else the user's login name."""
    try:
        return storable(os.environ.get("LMHEAD_REVIEWER", "")) or storable(getpass.getuser())
    except (KeyError, OSError):  # A container's user often has no name.
        return f"uid {os.getuid()}"


def now() -> str:
    """Return the time in UTC, in the ISO form that reviews store."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def storable(text: str) -> str:
    """Strip the text and escape lone surrogates, which SQLite refuses.

    They come from JSON, or from an argument that is not UTF-8.
    """
    return text.strip().encode("utf-8", "backslashreplace").decode()


def checked_prose(text: str, noun: str, required: bool = False) -> str:
    """Return a note or the like as it is stored. Raise if it is too long, or required and empty."""
    if len(text) > MOST_CHARACTERS:
        raise LmheadError(
            f"The {noun} has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Shorten it, or link to the rest."
        )
    if required and not text.strip():
        raise LmheadError(f"A {noun} is required. Say why in a few words.")
    return storable(text)


def category_named(typed: str) -> str:
    """Return a category's name as it is stored: in lower case if it is one of the lexicon's."""
    name = storable(typed)
    return name.casefold() if name.casefold() in CATEGORIES else name


@dataclass(frozen=True, order=True)
class Opinion:
    """One reviewer's side of a conflict."""

    reviewer: str
    decided_at: str
    note: str | None = None


@dataclass(frozen=True)
class Decision:
    token: bytes
    verdict: Verdict
    category: str | None = None
    note: str | None = None
    root_cause: RootCause | None = None
    bulk: bool = False
    """Whether it was made for several tokens at once."""
    hidden: bool = False
    """Whether it was made while the token's text was hidden."""
    reviewer: str = field(default_factory=current_reviewer)
    decided_at: str = field(default_factory=now)
    dissent: tuple[Opinion, ...] = ()
    """The dismissals that this flag met in a merge. While there are any, it is a conflict."""
    overrules: tuple[Opinion, ...] = ()
    """The other side of a conflict that this resolved, so that a later merge does not reopen it."""
    standing: str | None = None
    """The filter of the standing decision that gives this one. Such a decision is not stored."""


@dataclass(frozen=True)
class StandingDecision:
    """A verdict on whichever tokens a filter names, in this checkpoint and in later ones."""

    filter: str
    verdict: Verdict
    note: str
    """The reason."""
    category: str | None = None
    root_cause: RootCause | None = None
    reviewer: str = field(default_factory=current_reviewer)
    decided_at: str = field(default_factory=now)
    dissent: tuple[Opinion, ...] = ()
    overrules: tuple[Opinion, ...] = ()
    shown: tuple[str, ...] = ()
    """The hashes of the sensitive tokens whose text was on screen when this was decided."""

    @property
    def key(self) -> str:
        """The key under which the review stores it: the filter's words, sorted."""
        return filter_key(self.filter)


def filter_key(words: str) -> str:
    """Sort a filter's words, so that their order makes no difference."""
    return " ".join(sorted(words.split()))


@dataclass(frozen=True)
class Blur:
    """A user's choice that overrides the lexicon: hide under `category`, or show if it is None."""

    token: bytes
    category: str | None


@dataclass(frozen=True)
class VectorNote:
    note: str
    reviewer: str = field(default_factory=current_reviewer)
    noted_at: str = field(default_factory=now)


@dataclass(frozen=True)
class Acceptance:
    """A problem that someone chose to live with, as it was when they did."""

    rule: str
    tokens: tuple[str, ...]
    """The tokens at fault, each as its id, a space and its hash."""
    head_hash: str
    reason: str
    reviewer: str = field(default_factory=current_reviewer)
    accepted_at: str = field(default_factory=now)
    severity: str = "error"
    """An accepted warning does not cover an error of the same rule."""
    files_hash: str = ""
    """A problem that names no token is accepted for these files only. Empty before format 3."""

    @property
    def ids(self) -> list[int]:
        """The ids of the tokens at fault."""
        return [int(token.partition(" ")[0]) for token in self.tokens]

    @property
    def key(self) -> str:
        """The key under which the review stores it, made of the rule and what it applies to."""
        key = f"{self.rule} {content_hash(self.tokens or self.files_hash or self.head_hash)}"
        return key if self.severity == "error" else f"{key} {self.severity}"


@dataclass(frozen=True)
class Signature:
    head_hash: str
    review_hash: str
    statement: str
    reviewer: str = field(default_factory=current_reviewer)
    signed_at: str = field(default_factory=now)
    files_hash: str = ""
    """The hash of every file that a loader reads. If it is empty, only the head was signed."""

    @property
    def key(self) -> str:
        """The key under which the review stores it: the reviewer and the hash of the files.

        One person can sign several models that share a head, and so share a review.
        """
        return f"{self.reviewer} {self.files_hash}" if self.files_hash else self.reviewer


@dataclass(frozen=True)
class StoredRun:
    """What a model did when `diagnose` ran it, so that another machine need not run it."""

    files_hash: str
    result: str
    """A JSON object, which `features/diagnose` reads."""
    ran_at: str = field(default_factory=now)


@dataclass(frozen=True)
class Proof:
    """The result of verifying one token."""

    token: bytes
    probability: float
    weights_hash: str
    """The hash of all the weights that were run, since two models can share a head."""
    in_words: bool = False
    """Whether a word piece was also tested inside its words, as it was not before format 3."""
