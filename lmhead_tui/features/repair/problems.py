"""Plan the repair of each problem that the diagnosis found."""

from collections.abc import Iterable

from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.features.diagnose.result import Diagnosis, Fix, Problem
from lmhead_tui.features.diagnose.result import FixAction as Remedy
from lmhead_tui.features.prune.configs import resized
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.result import RepairAction
from lmhead_tui.features.repair.tying import untied


def plan_problems(plan: Plan, diagnosis: Diagnosis) -> None:
    for problem in diagnosis.problems:
        if problem.rule == "non-finite":
            plan.rows.damaged.update(problem.ids)
        if problem.fix:
            _plan_fix(plan, problem, problem.fix)


def leave_problems(plan: Plan, diagnosis: Diagnosis) -> None:
    """Lists what has no repair, once it is known which tokens are retired."""
    retired = plan.tokenizer.retirement.retired.keys()
    for problem in diagnosis.problems:
        mended = set(problem.fix.ids) if problem.fix else set()
        reason = f"{problem.rule}: {problem.message} {problem.remedy}"
        if not problem.fix:
            is_cured = problem.rule == "dead-script" and retired >= {*problem.ids}
            plan.leave(reason, () if is_cured else problem.ids or None)
        elif problem.fix.action is Remedy.REPLACE_NON_FINITE:
            plan.leave(
                "non-finite: these tokens are in use, and what their rows had learned is lost. The "
                "model stays broken until they are restored from the checkpoint that it came from.",
                set(problem.ids) - mended,
            )
        elif mended:
            plan.leave(reason, set(problem.ids) - mended)
    plan.notes += [unchecked.sentence for unchecked in diagnosis.unchecked]


def _plan_fix(plan: Plan, problem: Problem, fix: Fix) -> None:
    rows, ids = plan.rows, fix.ids

    def step(action: RepairAction, reason: str, ids: Iterable[int] | None = None) -> None:
        plan.step(action, f"{reason} ({problem.rule}).", ids)

    match fix.action:
        case Remedy.ADD_STOP_IDS:
            reason = "The template ends a turn with this token, and generation now stops there"
            step(RepairAction.ADD_STOP_IDS, reason, _add_stop_ids(plan, ids))
        case Remedy.NEW_ROWS:
            stop = fix.trained_stop
            ends = set(fix.turn_ends) if stop is not None else set()
            new = [token_id for token_id in ids if token_id not in rows.fresh]
            rows.fresh |= dict.fromkeys(new) | dict.fromkeys(ends, stop)
            reason = "Each untrained token gets a distinct row, made from its pieces"
            step(RepairAction.NEW_ROWS, reason, set(new) - ends)
            if ends and stop is not None:
                reason = f"The end of a turn gets a row near that of trained stop token {stop}"
                step(RepairAction.NEW_ROWS, reason, ends)
                reason = "Until that is trained, generation also stops on the trained token"
                step(RepairAction.ADD_STOP_IDS, reason, _add_stop_ids(plan, (stop,)))
        case Remedy.ADD_ROWS:
            _add_rows(plan, fix)
            reason = f"The embedding and the head grow to {rows.rows:,} rows, one for each token"
            step(RepairAction.ADD_ROWS, reason, ids)
        case Remedy.UNTIE:
            plan.settings[CONFIG] = untied(plan.current(CONFIG))
            reason = "The config no longer ties the head, so every loader reads the stored one"
            step(RepairAction.UNTIE, reason)
        case Remedy.REPLACE_NON_FINITE:
            rows.non_finite.update(ids)
            reason = "Nothing uses these tokens, so harmless rows replace their broken ones"
            step(RepairAction.REPLACE_NON_FINITE, reason, ids)
        case Remedy.MARK_SPECIAL:
            plan.special.update(ids)
            step(RepairAction.MARK_SPECIAL, "The template's markers are no longer split", ids)
        case Remedy.SILENCE:
            pass  # Every padding row is silenced, whether or not it stands out.


def _add_stop_ids(plan: Plan, ids: tuple[int, ...]) -> list[int]:
    """Gives those that were not stop ids already."""
    file = GENERATION_CONFIG if GENERATION_CONFIG in plan.subject.settings else CONFIG
    changed = plan.settings.get(file, {}).get("eos_token_id")
    held = changed if isinstance(changed, list) else list(plan.subject.chat.stop_ids)
    if new := [token_id for token_id in ids if token_id not in held]:
        plan.settings[file] = plan.current(file) | {"eos_token_id": [*held, *new]}
    return new


def _add_rows(plan: Plan, fix: Fix) -> None:
    rows, old = plan.rows, plan.rows.rows
    rows.rows = max(old, max(fix.ids) + 1)
    rows.fresh |= {i: fix.trained_stop if i in fix.turn_ends else None for i in fix.ids}
    rows.silence |= set(range(old, rows.rows)) - {*fix.ids}
    config = resized(plan.current(CONFIG), old, rows.rows)
    if Config(config).vocab_size != rows.rows:
        (config.get("text_config") or config)["vocab_size"] = rows.rows
    plan.settings[CONFIG] = config
