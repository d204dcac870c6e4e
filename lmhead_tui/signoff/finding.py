"""What a row of the table of finding kinds is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lmhead_tui.audit.filters import Mask
from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.decision import Verdict
from lmhead_tui.wording import counted


@dataclass(frozen=True)
class Advice:
    """The standing decision that usually settles a whole kind, so that nobody reads it all."""

    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class TokenKind:
    """One sort of finding about single tokens, such as adverts."""

    name: str
    """Its word in a filter."""
    singular: str
    plural: str
    meaning: str
    """A sentence for whoever has to decide."""
    find: Callable[[AuditState], Mapping[str, list[int]]]
    """Ids, worst first, under the category by which `check --category` selects them."""
    in_base: Callable[[AuditState], Mask] | None = None
    """The tokens of a base model from which a fine-tune can inherit this finding."""
    advice: Advice | None = None
    required: bool = True
    """Whether its tokens need a decision. If not, they are only listed."""
    skips_new_tokens: bool = False
    """Whether to leave out the tokens added since the base, which `diagnose` judges by a run."""

    def count(self, tokens: int) -> str:
        """Put a count into words, as in "3 adverts"."""
        return counted(tokens, self.singular, self.plural)


@dataclass(frozen=True)
class CheckpointFinding:
    """Something that is wrong with the checkpoint as a whole. Each field is a key of the JSON."""

    rule: str
    severity: str
    message: str
    remedy: str
    ids: list[int]
    evidence: list[str] = field(default_factory=list)
    cause: str = ""
    repairable: bool = False
    accepted: str | None = None
    """The reason that a reviewer gave for letting it pass."""
    ignored: bool = False

    @property
    def blocks(self) -> bool:
        """Whether it is an error that is neither accepted nor ignored."""
        return self.severity == "error" and self.accepted is None and not self.ignored

    @property
    def state(self) -> str:
        """The word to show for it: "accepted", "ignored" or else its severity."""
        return "accepted" if self.accepted else "ignored" if self.ignored else self.severity
