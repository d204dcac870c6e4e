"""Accept the problems that a rule finds, with a reason that the review keeps."""

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.acceptance import UNCHECKED, accept_all, unaccept
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Problem
from lmhead_tui.features.diagnose.rules.table import checked_rule
from lmhead_tui.features.diagnose.run import problems_of
from lmhead_tui.progress import Progress, silent


def accept_rule(
    model: AuditState,
    rule: str,
    reason: str,
    against: Origin | None = None,
    progress: Progress = silent,
) -> list[Problem]:
    """Accept and return the rule's problems. If it could not be checked, waive it instead."""
    rule = checked_rule(rule)
    diagnosis = problems_of(model, against, progress, thorough=True)
    if found := [problem for problem in diagnosis.problems if problem.rule == rule]:
        accept_all(model, rule, [(problem.severity, problem.ids) for problem in found], reason)
    elif any(rule in one.rules for one in diagnosis.unchecked):
        accept_all(model, rule, [(UNCHECKED, ())], reason)
    else:
        others = ", ".join(dict.fromkeys(problem.rule for problem in diagnosis.problems)) or "none"
        hint = (
            "" if against else " If it shows only against a base model, give that with --against."
        )
        raise LmheadError(f"This model has no {rule} problem. Its problems: {others}.{hint}")
    return found


def unaccept_rule(model: AuditState, rule: str) -> int:
    """Take back a rule's acceptances and count them. A rule that has none is refused."""
    if not (count := unaccept(model, rule := checked_rule(rule))):
        raise LmheadError(f"No {rule} problem has been accepted, so there is nothing to remove.")
    return count
