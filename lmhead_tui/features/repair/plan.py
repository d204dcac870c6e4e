"""A repair's plan: its steps in words, and the changes that carry them out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.repair.result import Unrepaired
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.tokenizer.retire import Retirement
from lmhead_tui.features.repair.tokenizer.rewrite import NewTokenizer

Withheld = Mapping[tuple[str, int | None], str]
"""The evidence against each default change that is left out, by the change's source and token.

The token is None for a change that is not about tokens.
"""


@dataclass(frozen=True)
class DefaultChange:
    """What one source, such as a rule, changes although the user did not ask for it by name."""

    source: str
    ids: set[int]
    """The tokens that its steps name."""
    rows: set[int]
    """These are the ones among `ids` whose rows it replaces or silences."""


@dataclass(kw_only=True)
class Plan(Changes):
    subject: Subject
    withheld: Withheld = field(default_factory=dict)
    tokenizer: NewTokenizer = field(default_factory=lambda: NewTokenizer(Retirement({})))
    defaults: list[DefaultChange] = field(default_factory=list)
    named: set[int] = field(default_factory=set)
    """The flagged tokens that are retired or silenced at the user's request, whatever it costs."""
    glitches: set[int] = field(default_factory=set)
    """These are the glitches that the repair set out to retire, whether or not it could."""
    scripts: list[str] = field(default_factory=list)
    left: list[Unrepaired] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave(self, reason: str, ids: Iterable[int] | None = None) -> None:
        """Record something that the repair does not mend."""
        if (listed := sorted(ids or ())) or ids is None:
            self.left.append(Unrepaired(reason, listed))

    def allowed(self, source: str, ids: Iterable[int]) -> set[int]:
        """Give the ids that `source` may change, and list the others with their evidence."""
        groups: dict[str | None, set[int]] = {}
        for token_id in sorted(ids):
            groups.setdefault(self.withheld.get((source, token_id)), set()).add(token_id)
        for evidence, group in groups.items():
            if evidence:
                self.leave(f"Left out, to do no harm ({source}). {evidence}", group)
        return groups.get(None, set())
