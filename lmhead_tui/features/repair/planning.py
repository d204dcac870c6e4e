"""From a diagnosis and a request to the whole plan."""

import json

import numpy as np

from lmhead_tui.checkpoint import roles
from lmhead_tui.features.diagnose.changes import RepairStep, RowChanges
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.diagnose.run import too_broken
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.problems import leave_problems, plan_problems
from lmhead_tui.features.repair.result import PREVIEWED, Repair, Unrepaired
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.tokens import plan_padding, plan_retirement, plan_scripts
from lmhead_tui.features.repair.tying import is_tied
from lmhead_tui.features.verify.ability import can_verify
from lmhead_tui.progress import Progress

_NEEDS_TRAINING = (
    "These tokens get distinct rows, but they still need training. Until then the model does not "
    "know what they mean, and `lmhead diagnose` goes on saying so."
)
_NOT_VERIFIED = (
    "Glitches were judged by the weights alone, which can suspect a sound token and miss inner "
    "pieces of words."
)
_FLAGS_LEFT = "Flagged tokens, which the model can still write. Add --flagged to retire them."
_VERIFY = "Run `lmhead verify --all` first to settle both, or skip them with --keep-glitches."
_DISMISS = "Read the retired tokens, and `lmhead dismiss` any that should stay."


def make_plan(
    subject: Subject,
    diagnosis: Diagnosis,
    flagged: bool,
    scripts: list[str],
    merges_only: bool,
    keep_glitches: bool,
    progress: Progress,
) -> Plan:
    progress("Planning", 0, 0)
    rows = RowChanges(subject.rows, is_tied(subject, progress), subject.head.facts.tensor)
    plan = Plan(
        subject=subject,
        rows=rows,
        original=subject.settings,
        stop_ids=subject.chat.stop_ids,
        scripts=scripts,
    )
    plan_problems(plan, diagnosis)
    in_review = set(subject.model.with_verdict("flagged") if subject.model else ())
    flags = in_review if flagged else set()
    if flagged and not flags:
        plan.notes.append("No token is flagged, so --flagged changes nothing.")
    # These are told of as problems. In a head of noise, no glitch can be told from a token.
    apart = {i for one in diagnosis.problems if not RULES[one.rule].names_glitches for i in one.ids}
    if keep_glitches or too_broken(diagnosis):
        apart |= subject.unhealthy
    plan_retirement(plan, flags, apart, merges_only, progress)
    plan_padding(plan)
    if scripts:
        plan_scripts(plan)
    plan.leave(_FLAGS_LEFT, in_review - flags - rows.silence - subject.silenced)
    plan.leave(_NEEDS_TRAINING, rows.fresh)
    leave_problems(plan, diagnosis)
    if (model := subject.model) and np.isnan(model.repeats).all() and not keep_glitches:
        if can_verify(model):
            plan.notes.append(f"{_NOT_VERIFIED} {_VERIFY}")
        elif plan.glitches & plan.tokenizer.retirement.retired.keys():
            plan.notes.append(f"{_NOT_VERIFIED} {_DISMISS}")
    return plan


def result_of(plan: Plan, reveal: bool) -> Repair:
    fresh, model = sorted(plan.rows.fresh), plan.subject.model
    entries: list[RepairStep | Unrepaired] = [*plan.steps, *plan.left]
    leading = {i for one in entries for i in one.ids[:PREVIEWED] if i < plan.subject.rows}
    return Repair(
        model=plan.subject.origin.location.name,
        steps=plan.steps,
        left=plan.left,
        proof=None,
        notes=plan.notes,
        needs_training=fresh,
        peft=_peft_setting(plan, fresh) if fresh else None,
        cannot_write=plan.subject.cannot_write,
        texts={i: model.token(i, reveal).text for i in sorted(leading)} if model else {},
    )


def _peft_setting(plan: Plan, ids: list[int]) -> str:
    """A plain list trains the embedding, and with it a tied head. An untied one must be named."""
    embeddings = roles.embedding_names(one.name for one in plan.subject.token_tensors)
    indices: object = ids
    if embeddings and not plan.rows.tied:
        modules = [
            roles.module_of(name).rpartition(".")[2] for name in (*embeddings, plan.rows.head)
        ]
        indices = dict.fromkeys(modules, ids)
    return f"LoraConfig(..., trainable_token_indices={json.dumps(indices)})"
