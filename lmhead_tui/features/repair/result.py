"""A repair's steps, what it leaves, and its proof. Free of torch."""

from dataclasses import dataclass
from enum import StrEnum

from lmhead_tui.features.diagnose.changes import RepairStep

PREVIEWED = 5


class Stay(StrEnum):
    """Why tokens are not retired."""

    MARKER = "Stop tokens and the template's markers, which are never retired or silenced."
    NAMED = "Tokens that a config names."
    ADDED = "Special or added tokens, which may be kept for later training. Flag one to retire it."
    DISMISSED = "Likely glitches that a reviewer dismissed, and that have not been proven."
    ORDINARY = "Likely glitches that ordinary text holds. Prove them with `lmhead verify` first."
    CHARACTER = "Bytes or characters that nothing else spells."
    MERGED_FROM = "Tokens that healthy ones are merged from, and that the merges cannot do without."
    IGNORED = "Tokens that transformers would still produce from the rewritten tokenizer."
    TOKENIZER = "Only byte-level BPE, SentencePiece BPE and Unigram files can have tokens retired."


@dataclass(frozen=True)
class Unrepaired:
    """Something that the repair does not mend, and why."""

    reason: str
    ids: list[int]


@dataclass(frozen=True)
class BeforeAfter:
    """One measure of the model. None where it gave NaN."""

    before: float | None
    after: float | None


@dataclass(frozen=True)
class RepairProof:
    """A measure is None where the repair gives it nothing to measure."""

    glitch_words: int
    """How many were asked about."""
    copied: BeforeAfter | None
    """The share of those that the model copies as text."""
    not_copied: list[int]
    """The ids of those that it still cannot."""
    ends_turn: BeforeAfter | None
    """The share of short chats in which generation stops by itself."""
    silenced_peak: BeforeAfter | None
    """The highest probability of any silenced token, over all the text that was run."""
    script_characters: BeforeAfter | None
    """How many characters of the silenced scripts it writes when asked for them."""
    bits_per_byte: BeforeAfter
    probability_change: float | None
    """The most that any next-token probability moved on ordinary text."""
    worse: list[str]
    """A sentence for each way in which the repaired model did worse."""


@dataclass(frozen=True)
class Repair:
    model: str
    steps: list[RepairStep]
    left: list[Unrepaired]
    proof: RepairProof | None
    notes: list[str]
    """What the repair costs, and what to know before converting or serving the result."""
    needs_training: list[int]
    peft: str | None
    """The setting that trains just the rows of `needs_training`."""
    cannot_write: str | None
    """Why this checkpoint gets a plan only."""
    texts: dict[int, str | None]
    """Of the first few ids of each step and each entry of `left`. None while hidden."""
    output: str | None = None
    left_out: list[str] | None = None
    """The source's files that the output lacks, since they hold the unrepaired model."""
    decisions_carried: int = 0
