"""The tokens that need a decision, and how many have one."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.sensitivity import Sensitivity
from lmhead_tui.review.decision import Decision

GLITCH = "glitch"


@dataclass(frozen=True)
class DecisionCounts:
    found: int
    flagged: int
    dismissed: int
    undecided: int


def findings_by_category(
    model: Model, sensitivity: Sensitivity | None = None
) -> dict[str, list[int]]:
    """Ids under each category that has any: the sensitive ones by size, and then GLITCH.

    Verified glitches are no findings, since a machine with no cache could not know of them.
    """
    groups: dict[str, list[int]] = {}
    for token_id, category in sorted((sensitivity or model.sensitivity).categories.items()):
        groups.setdefault(category, []).append(token_id)
    groups = dict(sorted(groups.items(), key=lambda group: -len(group[1])))
    glitches = (model.likely & model.vocabulary.is_kind("text")).nonzero()[0].tolist()
    return groups | ({GLITCH: glitches} if glitches else {})


def count_decisions(ids: Collection[int], decisions: Mapping[int, Decision]) -> DecisionCounts:
    made = Counter(decisions[token_id].verdict for token_id in ids if token_id in decisions)
    return DecisionCounts(len(ids), made["flagged"], made["dismissed"], len(ids) - made.total())


def count_findings(model: Model) -> DecisionCounts:
    return count_decisions(set().union(*findings_by_category(model).values()), model.decisions)
