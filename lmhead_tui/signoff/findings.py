"""All that needs a decision in one model, gathered by the table of kinds."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from lmhead_tui.audit.acceptance import acceptance_of
from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.model import Model
from lmhead_tui.signoff.finding import (
    CheckpointFinding,
    CheckpointKind,
    Inspection,
    NotChecked,
    TokenKind,
)
from lmhead_tui.signoff.kinds import KINDS


@dataclass(frozen=True)
class TokenFindings:
    kind: TokenKind
    by_category: dict[str, list[int]]

    @property
    def ids(self) -> list[int]:
        return [token_id for ids in self.by_category.values() for token_id in ids]


@dataclass(frozen=True)
class DecisionCounts:
    found: int
    flagged: int
    dismissed: int
    undecided: int


def token_findings(
    model: Model, covers: Callable[[str], bool] = lambda category: True
) -> list[TokenFindings]:
    """Each token once, under its worst kind among the categories that `covers` accepts.

    Stop tokens and template markers are left out: banning one breaks the model, and what can be
    wrong with them is a problem of the checkpoint.
    """
    seen, found = set(model.markers), []
    for kind in (kind for kind in KINDS if isinstance(kind, TokenKind)):
        by_category = {
            category: fresh
            for category, ids in kind.find(model).items()
            if covers(category) and (fresh := [key for key in ids if key not in seen])
        }
        if by_category:
            found.append(TokenFindings(kind, by_category))
            seen.update(found[-1].ids)
    return found


def checkpoint_findings(inspection: Inspection) -> tuple[list[CheckpointFinding], list[str]]:
    """The findings, and a sentence for each search that could not be made."""
    kinds = [kind for kind in KINDS if isinstance(kind, CheckpointKind)]
    found = [one for kind in kinds for one in kind.find(inspection)]
    return (
        [one for one in found if isinstance(one, CheckpointFinding)],
        [one.sentence for one in found if isinstance(one, NotChecked)],
    )


def with_acceptances(
    model: Model, findings: Collection[CheckpointFinding], reveal: bool = False
) -> list[CheckpointFinding]:
    """As the review now has them. Those that block come first."""

    def reason(finding: CheckpointFinding) -> str | None:
        acceptance = acceptance_of(model, finding.rule, finding.ids, finding.severity)
        return model.prose(acceptance.reason, reveal) if acceptance else None

    marked = [replace(finding, accepted=reason(finding)) for finding in findings]
    return sorted(marked, key=lambda finding: not finding.blocks)


def undecided(model: Model, ids: Collection[int]) -> list[int]:
    """A disputed token has a flag, and still needs a decision."""
    decisions, conflicts = model.decisions, model.conflicts
    return [key for key in ids if key not in decisions or key in conflicts]


def count_decisions(model: Model, ids: Collection[int]) -> DecisionCounts:
    left = set(undecided(model, ids))
    made = Counter(model.verdict(token_id) for token_id in ids if token_id not in left)
    return DecisionCounts(len(ids), made["flagged"], made["dismissed"], len(left))


def typed_filter(text: str, sensitive: bool = False) -> Filter:
    """A filter that also knows each kind's name, and `finding` for all that need a decision."""
    words = {kind.name: partial(_ids_of_kind, kind) for kind in KINDS}
    return Filter.typed(text, sensitive, {"finding": finding_ids, **words})


def finding_ids(model: Model) -> list[int]:
    return [token_id for found in token_findings(model) for token_id in found.ids]


def _ids_of_kind(kind: CheckpointKind | TokenKind, model: Model) -> list[int]:
    if isinstance(kind, TokenKind):
        return [token_id for ids in kind.find(model).values() for token_id in ids]
    found = [one for one in kind.find(Inspection(model)) if isinstance(one, CheckpointFinding)]
    return [token_id for one in found for token_id in one.ids if token_id < model.rows]
