"""What the trial of a change gives. Free of torch, and its texts hide what is sensitive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from lmhead_tui.wording import counted

UNMEASURED = (
    "A ban or a repair stops a token, and the model can still spell the word in other tokens. How "
    "often it does was not measured, which takes a run of the model."
)
_MOST_HARMS_SHOWN = 8
_ANSWERS = ("without_list", "with_list")


@dataclass(frozen=True)
class Harm:
    """A word or a chat that the model got right before a change, and gets wrong after it."""

    evidence: str
    ids: list[int]
    """The changed tokens that are to blame. It is empty if none is involved."""


@dataclass(frozen=True)
class FlaggedWords:
    """How many flagged words a model writes when it is led to, in any case and any pieces."""

    flagged: int
    tried: int
    before: int
    after: int

    @property
    def sentence(self) -> str:
        """Say what the change achieves, in words that spell no token."""
        words = counted(self.tried, "flagged word")
        sample = f" (a sample of {self.flagged:,})" if self.tried < self.flagged else ""
        rest = (
            "in another case or in other tokens" if self.after else "but other prompts may succeed"
        )
        return (
            f"Given {words}{sample} to copy, the model wrote {self.before:,} before the change. "
            f"It still writes {self.after:,}, {rest}. To keep a word out, filter the text too."
        )


@dataclass(frozen=True)
class TrialAnswer:
    """What a model answered in a chat."""

    text: str
    tokens: int
    stopped: bool
    """Whether the model ended it, before the limit on its length did."""
    banned: int
    """How many of its tokens are on the list."""


@dataclass(frozen=True)
class TrialPrompt:
    """One chat, without the ban list and with it."""

    prompt: str
    without_list: TrialAnswer
    with_list: TrialAnswer


@dataclass(frozen=True)
class LeftOut:
    """A token that was flagged in bulk as a glitch, and is not banned since the model uses it."""

    id: int
    evidence: str


@dataclass(frozen=True)
class BanTrial:
    """What a ban list does to the model."""

    stops: bool | None
    """Whether the model still stops. None if it stopped in no chat even without the list."""
    message: str
    """What was tried, and whether anything got worse."""
    samples: list[TrialPrompt]
    worse: list[str]
    """What the list costs: a sentence for each word or chat that fails because of it."""
    flagged_words: FlaggedWords | None
    left_out: list[LeftOut]

    @property
    def sentences(self) -> list[str]:
        """Say what was tried, and what the list achieves."""
        return [self.message, *([self.flagged_words.sentence] if self.flagged_words else [])]

    @classmethod
    def from_cache(cls, fields: Mapping[str, Any]) -> Self:
        """Rebuild a trial from the JSON of its `asdict`."""
        samples = [
            TrialPrompt(one["prompt"], *(TrialAnswer(**one[key]) for key in _ANSWERS))
            for one in fields["samples"]
        ]
        flagged = fields["flagged_words"] and FlaggedWords(**fields["flagged_words"])
        left_out = [LeftOut(**one) for one in fields["left_out"]]
        return cls(fields["stops"], fields["message"], samples, fields["worse"], flagged, left_out)


def cost_of(harms: Sequence[Harm]) -> list[str]:
    """Give the evidence of the first few harms, and count the others."""
    sentences = [harm.evidence for harm in harms[:_MOST_HARMS_SHOWN]]
    if rest := len(harms) - len(sentences):
        sentences.append(f"It also does worse on {counted(rest, 'more text')}.")
    return sentences
