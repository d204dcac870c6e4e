"""A repair's steps, what it leaves, and how it did in its trial. Free of torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from lmhead_tui.features.diagnose.changes import RepairStep
from lmhead_tui.features.trial.flags import LOOKS_TRAINED
from lmhead_tui.features.trial.result import FlaggedWords

PREVIEWED = 5


class Stay(StrEnum):
    """Why tokens are not retired."""

    MARKER = "Stop tokens and the template's markers, which are never retired or silenced."
    NAMED = "Tokens that a config names."
    ADDED = (
        "Special or added tokens, which may be kept for later training. To retire one, flag it by "
        "itself and give --flagged."
    )
    DISMISSED = "Suspect tokens that a reviewer dismissed."
    ORDINARY = "Suspect tokens that occur in ordinary text."
    LOOKS_TRAINED = LOOKS_TRAINED
    WORKS = "Suspect tokens that the model repeats, so they are verified fine."
    UNVERIFIED = (
        "Suspect tokens that are not verified. Only verified glitches are retired, so "
        "run `lmhead verify` and repair again."
    )
    CHARACTER = "Bytes or characters that nothing else spells."
    MERGED_FROM = "Tokens that the tokenizer needs as steps towards longer, healthy ones."
    IGNORED = "Tokens that transformers would still produce from the rewritten tokenizer."
    TOKENIZER = (
        "Tokens of a tokenizer that cannot be rewritten. Only byte-level BPE, SentencePiece BPE "
        "and Unigram can, and not from a tekken or tiktoken file."
    )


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
    """The model before and after. A measure is None where there is nothing to measure."""

    working_words: int
    """How many words and added tokens the model copied before. `worse` names any that now fail."""
    glitch_words: int
    """How many glitches were given to it as text."""
    copied: BeforeAfter | None
    """The share of those that the model copies as text."""
    not_copied: list[int]
    """The ids of those that it still cannot."""
    ends_turn: BeforeAfter | None
    """The share of short chats in which generation stops by itself."""
    flagged_words: FlaggedWords | None
    silenced_peak: BeforeAfter | None
    """The highest probability of any silenced token, over the words and text that were run."""
    script_characters: BeforeAfter | None
    """How many characters of the silenced scripts it writes when asked for them."""
    bits_per_byte: BeforeAfter
    probability_change: float | None
    """The most that any next-token probability moved on ordinary text."""
    worse: list[str]
    """A sentence for each way in which the repaired model did worse."""

    @classmethod
    def from_cache(cls, fields: Mapping[str, Any]) -> Self:
        """Rebuild the measures from the JSON of their `asdict`."""
        nested = {
            key: (FlaggedWords if key == "flagged_words" else BeforeAfter)(**value)
            for key, value in fields.items()
            if isinstance(value, dict)
        }
        return cls(**{**fields, **nested})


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
    """This is the LoRA setting that lets the rows of `needs_training` be trained."""
    cannot_write: str | None
    """Why this checkpoint gets a plan only."""
    texts: dict[int, str | None]
    """This maps the first few ids of each step and of `left` to their text, or None if hidden."""
    output: str | None = None
    left_out: list[str] | None = None
    """The source's files that the output lacks, as they hold or restore the unrepaired model."""
    decisions_carried: int = 0
