"""Plan the repair of each problem that the diagnosis found."""

from dataclasses import replace

from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.repair.plan import Plan


def plan_problems(plan: Plan, diagnosis: Diagnosis) -> None:
    """Let each problem's rule add its fix, and name the rule in the steps that it adds."""
    for problem in diagnosis.problems:
        if problem.fix and (fix := RULES[problem.rule].fix):
            start = len(plan.steps)
            fix(plan, problem)
            plan.steps[start:] = [
                replace(step, reason=f"{step.reason.removesuffix('.')} ({problem.rule}).")
                for step in plan.steps[start:]
            ]


def leave_problems(plan: Plan, diagnosis: Diagnosis) -> None:
    """List what has no repair, once it is known which tokens are retired."""
    retired = plan.tokenizer.retirement.retired.keys()
    for problem in diagnosis.problems:
        reason = f"{problem.rule}: {problem.message} {problem.remedy}"
        if problem.fix:
            plan.leave(reason, set(problem.ids) - set(problem.fix.ids))
        elif not (RULES[problem.rule].names_glitches and retired >= {*problem.ids}):
            plan.leave(reason, problem.ids or None)
    plan.notes += [unchecked.sentence for unchecked in diagnosis.unchecked]
