"""A repair's plan: its steps in words, and the changes that carry them out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lmhead_tui.features.prune.configs import Settings
from lmhead_tui.features.repair.result import RepairAction, RepairStep, Unrepaired
from lmhead_tui.features.repair.rows import RowChanges
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.tokenizer.retire import Retirement
from lmhead_tui.features.repair.tokenizer.rewrite import NewTokenizer


@dataclass
class Plan:
    subject: Subject
    rows: RowChanges
    settings: dict[str, Settings] = field(default_factory=dict)
    """The model's JSON files that change, by name."""
    tokenizer: NewTokenizer = field(default_factory=lambda: NewTokenizer(Retirement({})))
    special: set[int] = field(default_factory=set)
    glitches: set[int] = field(default_factory=set)
    """Those that the repair set out to cure, whether or not it could."""
    scripts: list[str] = field(default_factory=list)
    steps: list[RepairStep] = field(default_factory=list)
    left: list[Unrepaired] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def step(self, action: RepairAction, reason: str, ids: Iterable[int] | None = None) -> None:
        """A step on no tokens is dropped, unless it is not about tokens at all."""
        if (listed := sorted(ids or ())) or ids is None:
            self.steps.append(RepairStep(action, reason, listed))

    def leave(self, reason: str, ids: Iterable[int] | None = None) -> None:
        if (listed := sorted(ids or ())) or ids is None:
            self.left.append(Unrepaired(reason, listed))

    def current(self, file: str) -> Settings:
        """A JSON file with the changes so far."""
        return self.settings.get(file, self.subject.settings.get(file, {}))
