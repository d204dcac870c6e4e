"""Plan the repair of each problem that the diagnosis found."""

from dataclasses import replace

from lmhead_tui.features.diagnose.result import Diagnosis, Problem
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.repair.plan import DefaultChange, Plan


def plan_problems(plan: Plan, diagnosis: Diagnosis) -> None:
    """Let each problem's rule add its fix, and name the rule in the steps that it adds."""
    for found in diagnosis.problems:
        if (fix := RULES[found.rule].fix) and (problem := _without_withheld(plan, found)):
            start, rewritten = len(plan.steps), {*plan.rows.fresh, *plan.rows.silence}
            fix(plan, problem)
            steps = plan.steps[start:] = [
                replace(step, reason=f"{step.reason.removesuffix('.')} ({problem.rule}).")
                for step in plan.steps[start:]
            ]
            rows = {*plan.rows.fresh, *plan.rows.silence} - rewritten
            if steps:
                ids = {token_id for step in steps for token_id in step.ids}
                existing = {token_id for token_id in rows if token_id < plan.subject.rows}
                plan.defaults.append(DefaultChange(problem.rule, ids, existing))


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


def _without_withheld(plan: Plan, problem: Problem) -> Problem | None:
    """The problem as its fix may see it, or None if nothing is left to fix."""
    if not problem.fix:
        return None
    if evidence := plan.withheld.get((problem.rule, None)):
        plan.leave(f"Left out, to do no harm ({problem.rule}). {evidence}")
        return None
    withheld = set(problem.fix.ids) - plan.allowed(problem.rule, problem.fix.ids)
    ids, fixed = (
        tuple(token_id for token_id in own if token_id not in withheld)
        for own in (problem.ids, problem.fix.ids)
    )
    if withheld and not fixed:
        return None
    return replace(problem, ids=ids, fix=replace(problem.fix, ids=fixed))
