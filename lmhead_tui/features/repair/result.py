"""A repair's steps, what it leaves, and its proof. Free of torch."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    RETIRE = "retire"
    SILENCE = "silence"
    UNTIE = "untie"
    ADD_STOP_IDS = "add-stop-ids"
    NEW_ROWS = "new-rows"
    ADD_ROWS = "add-rows"
    REPLACE_NON_FINITE = "replace-non-finite"
    MARK_SPECIAL = "mark-special"


class Stay(StrEnum):
    """Why a token is not retired, in words that follow "since"."""

    MARKER = "a stop token or a template's marker is never retired or silenced"
    NAMED = "a config names it"
    ADDED = "a special or added token may be kept for later training, so it goes only if flagged"
    CHARACTER = "it is a byte or a character that nothing else spells"
    MERGED_FROM = "healthy tokens are merged from it, and merges alone cannot keep them without it"
    TOKENIZER = (
        "lmhead retires tokens only from byte-level BPE, SentencePiece BPE and Unigram files"
    )


@dataclass(frozen=True)
class Step:
    action: Action
    reason: str
    ids: list[int]


@dataclass(frozen=True)
class Left:
    """Something that is still wrong after the repair."""

    reason: str
    ids: list[int]


@dataclass(frozen=True)
class Change:
    """One measure of the model. None where it gave NaN."""

    before: float | None
    after: float | None


@dataclass(frozen=True)
class Proof:
    """A measure is None where the repair gives it nothing to measure."""

    glitch_words: int
    """How many were asked about."""
    copied: Change | None
    """The share of those that the model copies as text."""
    not_copied: list[int]
    """The ids of those that it still cannot."""
    ends_turn: Change | None
    """The share of short chats in which generation stops by itself."""
    silenced_peak: Change | None
    """The highest probability of any silenced token, over all the text that was run."""
    script_characters: Change | None
    """How many characters of the silenced scripts it writes when asked for them."""
    bits_per_byte: Change
    probability_change: float | None
    """The most that any next-token probability moved on ordinary text."""
    worse: list[str]
    """A sentence for each way in which the repaired model did worse."""


@dataclass(frozen=True)
class Repair:
    model: str
    steps: list[Step]
    left: list[Left]
    proof: Proof | None
    notes: list[str]
    """What the repair costs, and what to know before converting or serving the result."""
    needs_training: list[int]
    peft: str | None
    """The setting that trains just the rows of `needs_training`."""
    cannot_write: str | None
    """Why this checkpoint gets a plan only."""
    output: str | None = None
    left_out: list[str] | None = None
    """The source's files that the output lacks, since they hold the unrepaired model."""
    decisions_carried: int = 0
