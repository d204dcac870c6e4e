"""What a person records about a token or a vector."""

import getpass
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, get_args

from lmhead_tui.detect.lexicon.entries import CATEGORIES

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
    try:
        return os.environ.get("LMHEAD_REVIEWER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return f"uid {os.getuid()}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def storable(text: str) -> str:
    """An argument that is not UTF-8, or JSON, can bring lone surrogates, which SQLite refuses."""
    return text.strip().encode("utf-8", "backslashreplace").decode()


def category_named(typed: str) -> str:
    """Any name will do, but the lexicon's own have one spelling."""
    name = storable(typed)
    return name.casefold() if name.casefold() in CATEGORIES else name


@dataclass(frozen=True)
class Decision:
    token: bytes
    verdict: Verdict
    category: str | None = None
    note: str | None = None
    root_cause: RootCause | None = None
    bulk: bool = False
    """Made for several tokens at once."""
    hidden: bool = False
    """Made while the token's text was hidden."""
    reviewer: str = field(default_factory=current_reviewer)
    decided_at: str = field(default_factory=now)


@dataclass(frozen=True)
class Blur:
    """The user's word against the lexicon's: hide under `category`, or show if that is None."""

    token: bytes
    category: str | None


@dataclass(frozen=True)
class VectorNote:
    note: str
    reviewer: str = field(default_factory=current_reviewer)
    noted_at: str = field(default_factory=now)
