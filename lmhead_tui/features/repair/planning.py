"""From a diagnosis and a request to the whole plan."""

from lmhead_tui.features.diagnose.changes import RepairStep, RowChanges
from lmhead_tui.features.diagnose.new_rows import peft_setting
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.diagnose.run import too_broken
from lmhead_tui.features.repair.end_token import plan_end_token
from lmhead_tui.features.repair.padding import plan_padding
from lmhead_tui.features.repair.plan import Plan, Withheld
from lmhead_tui.features.repair.problems import leave_problems, plan_problems
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import PREVIEWED, Repair, RepairProof, Unrepaired
from lmhead_tui.features.repair.script import script_names
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.tokens import plan_retirement, plan_scripts
from lmhead_tui.features.repair.tying import is_tied
from lmhead_tui.progress import Progress

_NEEDS_TRAINING = (
    "These tokens get distinct rows, but they still need training. Until then the model does not "
    "know what they mean, and `lmhead diagnose` goes on saying so."
)
_FLAGS_LEFT = "Flagged tokens, which the model can still write. Add --flagged to retire them."


def make_plan(
    subject: Subject, diagnosis: Diagnosis, request: Request, withheld: Withheld, progress: Progress
) -> Plan:
    """Plan every step, apart from the default changes that are `withheld`."""
    progress("Planning", 0, 0)
    rows = RowChanges(subject.rows, is_tied(subject, progress), subject.head.facts.tensor)
    plan = Plan(
        subject=subject,
        rows=rows,
        original=subject.settings,
        stop_ids=subject.chat.stop_ids,
        withheld=withheld,
        scripts=script_names(request.scripts),
    )
    plan_problems(plan, diagnosis)
    in_review = set(subject.model.with_verdict("flagged") if subject.model else ())
    flags = in_review if request.flagged else set()
    if request.flagged and not flags:
        plan.notes.append("No token is flagged, so --flagged changes nothing.")
    apart = not_glitches(subject, diagnosis, request)
    plan_retirement(plan, flags, apart, request.merges_only, progress)
    plan_end_token(plan, progress)
    plan_padding(plan, diagnosis)
    if plan.scripts:
        plan_scripts(plan)
    plan.leave(_FLAGS_LEFT, in_review - flags - rows.silence - subject.silenced)
    plan.leave(_NEEDS_TRAINING, rows.fresh)
    leave_problems(plan, diagnosis)
    return plan


def not_glitches(subject: Subject, diagnosis: Diagnosis, request: Request) -> set[int]:
    """Give the suspects that are not treated as glitches, such as those that a problem names."""
    if request.keep_glitches or too_broken(diagnosis):  # In noise, every token is a suspect.
        return subject.unhealthy
    return {i for one in diagnosis.problems if not RULES[one.rule].names_glitches for i in one.ids}


def result_of(plan: Plan, proof: RepairProof | None, reveal: bool) -> Repair:
    """Give the plan as the front ends show it."""
    fresh, model = sorted(plan.rows.fresh), plan.subject.model
    entries: list[RepairStep | Unrepaired] = [*plan.steps, *plan.left]
    leading = {i for one in entries for i in one.ids[:PREVIEWED] if i < plan.subject.rows}
    return Repair(
        model=plan.subject.location.name,
        steps=plan.steps,
        left=plan.left,
        proof=proof,
        notes=plan.notes,
        needs_training=fresh,
        peft=peft_setting((one.name for one in plan.subject.token_tensors), plan.rows.tied)
        if fresh
        else None,
        cannot_write=plan.subject.cannot_write,
        texts={i: model.token(i, reveal).text for i in sorted(leading)} if model else {},
    )
