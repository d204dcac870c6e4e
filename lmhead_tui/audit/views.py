"""What an audit hands out. Each field is a key of the command line's JSON."""

from dataclasses import dataclass

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.detect.lexicon.entries import Tier
from lmhead_tui.review.decision import Verdict
from lmhead_tui.vocabulary.table import Kind


@dataclass(frozen=True)
class Token:
    id: int
    text: str | None
    """None while the token is sensitive and not revealed."""
    kind: Kind
    wps: float | None
    """None for a tokenizer that is audited alone, as is `glitch_score`."""
    glitch_candidate: bool
    """Whether the token is under the paper's WPS threshold."""
    sensitive: str | None
    """The token's sensitive category, or None if it has none."""
    tier: Tier | None
    """Whether a sensitive token is an ordinary word, an explicit one or an advert."""
    gloss: str | None
    """What a sensitive token means, in words that do not spell it."""
    script: str
    glitch_score: float | None
    glitch_likely: bool
    glitch_reason: str
    repeat_probability: float | None
    """The probability that the model repeats the token, once verified. Under 0.01 is a glitch."""
    peak_probability: float | None
    """The highest probability that the token reached in the latest `logits` run."""
    verdict: Verdict | None

    @property
    def proof(self) -> str | None:
        """What `verify` found, or None if the token has not been verified."""
        if self.repeat_probability is None:
            return None
        return "verified glitch" if self.repeat_probability < GLITCH_BELOW else "verified fine"


@dataclass(frozen=True)
class PoleToken(Token):
    score: float
    """The token's entry of U."""
    share: float
    """The score as a share of the pole's strongest."""


@dataclass(frozen=True)
class Neighbour(Token):
    cosine: float


@dataclass(frozen=True)
class Suggestion(Token):
    """A token that lies near sensitive or flagged ones, and so is worth reading."""

    cosine: float
    led_by: int
    """The nearest sensitive or flagged token."""
    suggested: str | None
    """That token's category, if it is sensitive."""
    topic: int | None = None
    """The sensitive topic that holds it, or None for a neighbour of a flagged token."""
    reason: str = ""


@dataclass(frozen=True)
class Pole:
    vcs: float | None
    """None for a cluster of fewer than two tokens."""
    centred_vcs: float | None
    form: str | None
    """A script, or a form such as digits, that most of the cluster shares."""
    sensitive_count: int
    tokens: list[PoleToken]


@dataclass(frozen=True)
class Vector:
    index: int
    singular_value: float
    resolved: bool
    """False for a value too small to have meaningful clusters. Its poles are then empty."""
    variance_share: float | None
    """The vector's share of the logits' variance in the latest `logits` run."""
    note: str | None
    positive: Pole
    negative: Pole


@dataclass(frozen=True)
class Script:
    script: str
    count: int
    share: float
    longest: list[Token]
