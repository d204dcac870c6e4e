"""Carry a plan out: write the folder and its record, and bring the review along, all or nothing."""

from dataclasses import replace
from pathlib import Path

from lmhead_tui.analysis.inventory import forget_model
from lmhead_tui.audit.opening import OpenOptions, find_origin, model_from
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.repair_record import RECORD_FILE
from lmhead_tui.checkpoint.writing.files import check_unchanged, write_json
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import problems_of
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.record import carry_review, record_of, review_named
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair, Unrepaired
from lmhead_tui.features.repair.rows import new_rows
from lmhead_tui.features.repair.write import write_checkpoint
from lmhead_tui.features.trial.measured import remember_flagged_words
from lmhead_tui.progress import Progress

_NO_ANALYSIS = (
    "A head with NaN cannot be analysed, so glitches were not looked for. To retire any, run "
    "`lmhead repair` on the repaired model."
)


def carry_out(
    plan: Plan, result: Repair, before: Diagnosis, request: Request, progress: Progress
) -> Repair:
    """Write the repaired model. Its folder appears only once its review is in place."""
    subject, folder = plan.subject, request.folder
    assert folder
    assert subject.weights
    for file in subject.weights.shards.files:  # Whole files first, or rows would be fetched twice.
        subject.weights.source.whole(file, progress)
    rows = new_rows(subject, plan.rows, progress)
    with filling(folder) as draft:
        result = replace(result, left_out=write_checkpoint(plan, rows, draft, progress))
        check_unchanged(subject.origin.location)
        write_json(draft / RECORD_FILE, record_of(plan, rows, result, request.reveal))
        if subject.model:
            result = _audited(subject.model, before, result, draft, request, progress)
        else:
            result = replace(result, notes=[*result.notes, _NO_ANALYSIS])
    if subject.model and result.proof and (written := result.proof.flagged_words):
        remember_flagged_words(subject.model, "repair", written)
    return replace(result, output=str(request.output))


def _audited(
    old: AuditState,
    before: Diagnosis,
    result: Repair,
    draft: Path,
    request: Request,
    progress: Progress,
) -> Repair:
    """Carry the review over to the draft, and add the problems that the repair has left in it."""
    settings = OpenOptions(old.device)
    origin = find_origin(str(draft), settings)
    try:
        new = model_from(origin, settings, progress)
        progress("Carrying the review over", 0, 0)
        new.review = review_named(new, str(request.folder and request.folder.resolve()))
        carried = carry_review(old, new)
        after = problems_of(new, None, progress, request.reveal, policy=request.policy)
    finally:
        forget_model(origin.location)
    known = {token_id for left in result.left for token_id in left.ids}
    unrepairable = {problem.rule for problem in before.problems if not problem.fix}
    found = [
        Unrepaired(f"The repaired model has {one.rule}: {one.message} {one.remedy}", list(one.ids))
        for one in after.problems
        if one.rule not in unrepairable and not (one.ids and known.issuperset(one.ids))
    ]
    return replace(result, decisions_carried=carried, left=[*result.left, *found])
