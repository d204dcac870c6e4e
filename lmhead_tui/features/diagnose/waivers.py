"""Set aside the problems and unmade checks that the user chose to ignore or accept."""

from collections.abc import Collection
from dataclasses import replace

from lmhead_tui.audit.acceptance import UNCHECKED, acceptance_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.diagnose.result import Diagnosis, ProblemWithReason

NO_RUN = "--no-run"


def with_waivers(
    diagnosis: Diagnosis,
    model: AuditState | None,
    ignored: Collection[str] = (),
    reveal: bool = False,
) -> Diagnosis:
    """Apply --ignore and the review's acceptances. `model` is None if there is no analysis."""
    left_out = tuple(one for one in diagnosis.problems if one.rule in ignored)
    problems, accepted = [], []
    for problem in (one for one in diagnosis.problems if one.rule not in ignored):
        if model and (said := acceptance_of(model, problem.rule, problem.ids, problem.severity)):
            accepted.append(ProblemWithReason(problem, model.prose(said.reason, reveal) or ""))
        else:
            problems.append(problem)
    diagnosis = replace(
        diagnosis, problems=tuple(problems), ignored=left_out, accepted=tuple(accepted)
    )
    if not model:  # Nothing can stand in for the checks that a head which cannot be read missed.
        return diagnosis
    diagnosis = diagnosis.waiving(ignored, "--ignore")
    unmade = [name for one in diagnosis.unchecked for name in one.rules]
    return diagnosis.waiving(
        [n for n in unmade if acceptance_of(model, n, (), UNCHECKED)], "accept"
    )
