"""Plan a model's repair, try it on the model and, if asked, write it."""

from collections.abc import Callable

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import TooBrokenError, find_base, open_or_explain, problems_of
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.progress import Progress, silent

Show = Callable[[Repair], None]
"""Called with the plan and its cost, before anything is written."""


class CannotWriteError(LmheadError):
    """The checkpoint's format cannot be written. `plan` is what would have been done."""

    def __init__(self, plan: Repair) -> None:
        super().__init__(plan.cannot_write)
        self.plan = plan


def repair(
    model: AuditState, request: Request, progress: Progress = silent, show: Show | None = None
) -> Repair:
    """Repair a model that is open."""
    request.check()
    settings = OpenOptions(model.device, model.origin.options)
    return _repair(model.origin, model, settings, request, progress, show)


def repair_named(
    name: str,
    settings: OpenOptions,
    request: Request,
    progress: Progress = silent,
    show: Show | None = None,
) -> Repair:
    """Repair any checkpoint, even one that is too broken to open, as with NaN in its head."""
    request.check()
    progress("Finding the model", 0, 0)
    return _repair(find_origin(name, settings), None, settings, request, progress, show)


def _repair(
    origin: Origin,
    opened: AuditState | None,
    settings: OpenOptions,
    request: Request,
    progress: Progress,
    show: Show | None,
) -> Repair:
    request.check_outside(origin)
    base = request.against
    base = find_base(base, settings) if isinstance(base, str) else base

    def examine(
        files: Origin, model: AuditState | None = None
    ) -> tuple[AuditState | None, Diagnosis]:
        try:
            model = model or open_or_explain(files, settings, base, progress, request.reveal)
        except TooBrokenError as error:
            return None, error.diagnosis
        model.lexicon = opened.lexicon if opened else model.lexicon
        return model, problems_of(model, base, progress, request.reveal, policy=request.policy)

    found = examine(origin, opened)
    progress("Loading torch", 0, 0)
    from lmhead_tui.features.repair.carrying_out import carry_out
    from lmhead_tui.features.repair.planning import result_of
    from lmhead_tui.features.repair.settling import settle
    from lmhead_tui.features.repair.staging import Stage, staged
    from lmhead_tui.features.repair.subject import open_subject

    with staged(Stage(origin, *found), request, examine, progress) as stage:
        model, diagnosis = stage.model, stage.diagnosis
        if not model and (request.flagged or not any(one.fix for one in diagnosis.problems)):
            raise LmheadError(f"{diagnosis.refusal} `lmhead diagnose` says what to do.")
        subject = open_subject(stage.files, model, origin.location, progress)
        plan, proof = settle(subject, diagnosis, request, settings.device, progress)
        plan.steps[:0], plan.left[:0], plan.notes[:0] = stage.steps, stage.left, stage.notes
        result = result_of(plan, proof, request.reveal)
        if subject.cannot_write and (request.folder or request.run):
            raise CannotWriteError(result)
        if not request.folder:
            return result
        if show:
            show(result)
        return carry_out(plan, result, diagnosis, request, progress)
