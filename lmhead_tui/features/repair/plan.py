"""A repair's plan: its steps in words, and the changes that carry them out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.repair.result import Unrepaired
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.tokenizer.retire import Retirement
from lmhead_tui.features.repair.tokenizer.rewrite import NewTokenizer


@dataclass(kw_only=True)
class Plan(Changes):
    subject: Subject
    tokenizer: NewTokenizer = field(default_factory=lambda: NewTokenizer(Retirement({})))
    glitches: set[int] = field(default_factory=set)
    """Those that the repair set out to cure, whether or not it could."""
    scripts: list[str] = field(default_factory=list)
    left: list[Unrepaired] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave(self, reason: str, ids: Iterable[int] | None = None) -> None:
        """Record something that the repair does not mend."""
        if (listed := sorted(ids or ())) or ids is None:
            self.left.append(Unrepaired(reason, listed))
