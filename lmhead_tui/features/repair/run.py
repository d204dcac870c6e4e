"""Plan a model's repair, try it on the model and, if asked, write it."""

from collections.abc import Callable
from contextlib import nullcontext

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, find_origin
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import TooBrokenError, find_base, open_or_explain, problems_of
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.inference.merging import merged
from lmhead_tui.progress import Progress, silent

Show = Callable[[Repair], None]
"""Called with the plan and its cost, before anything is written."""


class CannotWriteError(LmheadError):
    """The checkpoint's format cannot be written. `plan` is what would have been done."""

    def __init__(self, plan: Repair) -> None:
        super().__init__(plan.cannot_write)
        self.plan = plan


def repair(
    model: Model, request: Request, progress: Progress = silent, show: Show | None = None
) -> Repair:
    """Repair a model that is open."""
    request.check()
    base = request.against
    if isinstance(base, str):
        base = find_base(base, Settings(model.device, model.origin.options))
    diagnosis = problems_of(model, base, progress, request.reveal, policy=request.policy)
    return _repair(model.origin, model, diagnosis, request, model.device, progress, show)


def repair_named(
    name: str,
    settings: Settings,
    request: Request,
    progress: Progress = silent,
    show: Show | None = None,
) -> Repair:
    """Repair any checkpoint, even one that is too broken to open, as with NaN in its head."""
    request.check()
    progress("Finding the model", 0, 0)
    origin = find_origin(name, settings)
    base = request.against
    base = find_base(base, settings) if isinstance(base, str) else base
    try:
        model = open_or_explain(origin, settings, base, progress, request.reveal)
    except TooBrokenError as error:
        if request.flagged:
            raise
        return _repair(origin, None, error.diagnosis, request, settings.device, progress, show)
    return repair(model, request, progress, show)


def _repair(
    origin: Origin,
    model: Model | None,
    diagnosis: Diagnosis,
    request: Request,
    device: str,
    progress: Progress,
    show: Show | None,
) -> Repair:
    request.check_outside(origin)
    progress("Loading torch", 0, 0)
    from lmhead_tui.features.repair.carrying_out import carry_out
    from lmhead_tui.features.repair.planning import result_of
    from lmhead_tui.features.repair.settling import settle
    from lmhead_tui.features.repair.subject import open_subject

    obstacle = _why_not_loaded(origin, request, device, progress)
    needs_files = request.folder or not obstacle
    within = request.folder.parent if request.folder else None
    with merged(origin, progress, within) if needs_files else nullcontext(origin) as plain:
        subject = open_subject(plain, model, origin.location.name, progress)
        plan, proof = settle(subject, diagnosis, request, obstacle, device, progress)
        if origin.location.base:
            plan.notes.insert(0, "This is an adapter. Its repair is a whole model, with it merged.")
        plan.notes[:0] = origin.location.notes
        result = result_of(plan, proof, request.reveal)
        if subject.cannot_write and (request.folder or request.run):
            raise CannotWriteError(result)
        if not request.folder:
            return result
        if show:
            show(result)
        return carry_out(plan, result, diagnosis, request, device, progress)


def _why_not_loaded(
    origin: Origin, request: Request, device: str, progress: Progress
) -> str | None:
    """Load the model, or say why it is not run."""
    try:
        request.policy.open(origin, device, progress)
    except LmheadError as error:
        if request.run:
            raise
        return str(error)
    return None
