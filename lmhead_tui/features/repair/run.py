"""Plan a model's repair and, if asked, write it and prove it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, find_origin, open_model
from lmhead_tui.checkpoint.writing.folder import check_vacant
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import TooBrokenError, find_base, open_or_explain, problems_of
from lmhead_tui.features.repair.result import Repair, Unrepaired
from lmhead_tui.features.repair.script import script_names
from lmhead_tui.progress import Progress, silent


@dataclass(frozen=True)
class Request:
    flagged: bool = False
    scripts: Sequence[str] = ()
    prove: bool = False
    output: str | PathLike[str] | None = None
    against: str | Origin | None = None
    """The base model, which shows more of the tokens that were never trained."""
    merges_only: bool = False
    """Keep to what llama.cpp and SentencePiece can follow, which retires fewer tokens."""
    reveal: bool = False
    keep_glitches: bool = False
    """Mend only the diagnosed problems, the padding, and whatever else is asked for."""

    @property
    def folder(self) -> Path | None:
        return None if self.output is None else Path(self.output).expanduser()

    def check(self) -> None:
        """Refuses what can be refused without the model."""
        script_names(self.scripts)
        if self.output is not None and not str(self.output).strip():
            raise LmheadError("No folder was given. Give a new or empty one.")
        if self.folder:
            check_vacant(self.folder)


class CannotWriteError(LmheadError):
    """The checkpoint's format cannot be written or run. `plan` is what would have been done."""

    def __init__(self, plan: Repair) -> None:
        super().__init__(plan.cannot_write)
        self.plan = plan


def repair(model: Model, request: Request, progress: Progress = silent) -> Repair:
    request.check()
    base = request.against
    if isinstance(base, str):
        base = find_base(base, Settings(model.device, model.origin.options))
    diagnosis = problems_of(model, base, progress, request.reveal)
    return _repair(model.origin, model, diagnosis, request, model.device, progress)


def repair_named(
    name: str, settings: Settings, request: Request, progress: Progress = silent
) -> Repair:
    """Like `repair`, but it also takes a head with NaN in it, which cannot be opened."""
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
        return _repair(origin, None, error.diagnosis, request, settings.device, progress)
    return repair(model, request, progress)


def _repair(
    origin: Origin,
    model: Model | None,
    diagnosis: Diagnosis,
    request: Request,
    device: str,
    progress: Progress,
) -> Repair:
    source = Path(origin.location.name)
    if (
        request.folder
        and source.is_absolute()
        and source.resolve() in request.folder.resolve().parents
    ):
        raise LmheadError(
            f"{request.folder} lies inside the model's own folder, which a repair never changes. "
            "Give a folder outside it."
        )
    progress("Loading torch", 0, 0)
    from lmhead_tui.features.repair.carrying_out import carry_out
    from lmhead_tui.features.repair.planning import make_plan, result_of
    from lmhead_tui.features.repair.subject import open_subject

    subject = open_subject(origin, model, progress)
    scripts = script_names(request.scripts)
    plan = make_plan(
        subject,
        diagnosis,
        request.flagged,
        scripts,
        request.merges_only,
        request.keep_glitches,
        progress,
    )
    result = result_of(plan, request.reveal)
    if not (request.folder or request.prove):
        return result
    if not subject.weights:
        raise CannotWriteError(result)
    result = carry_out(
        plan,
        subject.weights,
        result,
        request.folder,
        request.prove,
        request.reveal,
        device,
        progress,
    )
    if not request.folder:
        return result
    result = replace(result, output=str(request.output))
    return _after_writing(model, diagnosis, result, request.folder, device, progress)


def _after_writing(
    old: Model | None,
    before: Diagnosis,
    result: Repair,
    folder: Path,
    device: str,
    progress: Progress,
) -> Repair:
    """Carries the review over, and diagnoses the result. The folder stays whatever happens here."""
    from lmhead_tui.features.repair.record import carry_review

    if not old:
        note = (
            "A head with NaN has no analysis, so glitches were not looked for. Repair the result."
        )
        return replace(result, notes=[*result.notes, note])
    try:
        new = open_model(str(folder), Settings(device), progress)
        result = replace(result, decisions_carried=carry_review(old, new))
        after = problems_of(new, None, progress)
    except LmheadError as error:
        note = f"The model was written, but its check or its review's carry-over failed: {error}"
        return replace(result, notes=[*result.notes, note])
    known = {token_id for left in result.left for token_id in left.ids}
    unrepairable = {problem.rule for problem in before.problems if not problem.fix}
    found = [
        Unrepaired(f"The repaired model has {one.rule}: {one.message} {one.remedy}", list(one.ids))
        for one in after.problems
        if one.rule not in unrepairable and not (one.ids and known.issuperset(one.ids))
    ]
    return replace(result, left=[*result.left, *found])
