"""Get a checkpoint ready for the repair of its rows: merge an adapter, and mend its packaging.

Each stage is a temporary folder, mostly of links. A fault of packaging can hide any other, so the
mended stage is diagnosed afresh.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from lmhead_tui.analysis.inventory import forget_model
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.writing.folder import scratch_folder
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.changes import RepairStep
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.result import Diagnosis, Problem
from lmhead_tui.features.repair.file_edits import apply_file_edits
from lmhead_tui.features.repair.record import carry_review
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Unrepaired
from lmhead_tui.features.trial.result import Harm, cost_of
from lmhead_tui.features.trial.run import Trial
from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.merging import merged
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.inference.policy import weights_are_here
from lmhead_tui.progress import Progress, labelled
from lmhead_tui.review.store import Review
from lmhead_tui.wording import counted

Examine = Callable[[Origin], tuple[AuditState | None, Diagnosis]]
"""Opens and diagnoses a checkpoint. There is no model if it is too broken to analyse."""


@dataclass
class Stage:
    files: Origin
    """What the repaired model is copied from."""
    model: AuditState | None
    diagnosis: Diagnosis
    steps: list[RepairStep] = field(default_factory=list)
    left: list[Unrepaired] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@contextmanager
def staged(
    source: Stage, request: Request, examine: Examine, progress: Progress
) -> Iterator[Stage]:
    """Yield the last stage. A mere plan fetches no weights, and merges them only to run."""
    origin, folder, stage = source.files, request.folder, replace(source)
    stage.notes = [*origin.location.notes]
    if origin.location.base:
        stage.notes.append("This is an adapter. Its repair is a whole model, with it merged in.")
    is_cheap = _is_run(source, request) if origin.location.base else weights_are_here(origin)
    is_staged = folder or request.run or is_cheap
    with ExitStack() as folders:
        if is_staged:
            stage.files = folders.enter_context(merged(origin, progress, folder and folder.parent))
        done: set[str] = set()
        while problems := [one for one in _with_file_edits(stage) if one.rule not in done]:
            done.update(one.rule for one in problems)
            if is_staged:
                stage = _mended(stage, problems, request, examine, folders, progress)
            else:
                rest = tuple(one for one in stage.diagnosis.problems if one not in problems)
                stage.steps = _steps(problems)
                stage.diagnosis = replace(stage.diagnosis, problems=rest)
        unmended = _with_file_edits(stage)
        listed = [replace(p, fix=None) if p in unmended else p for p in stage.diagnosis.problems]
        yield replace(stage, diagnosis=replace(stage.diagnosis, problems=tuple(listed)))


def _is_run(stage: Stage, request: Request) -> bool:
    try:
        request.policy.check(stage.files, stage.model.device if stage.model else "auto")
    except LmheadError:
        return False
    return True


def _with_file_edits(stage: Stage) -> list[Problem]:
    can_be_made = stage.diagnosis.can_be_rewritten
    return [one for one in stage.diagnosis.problems if can_be_made and FileEdits.of(one)]


def _steps(problems: Sequence[Problem]) -> list[RepairStep]:
    return [
        RepairStep(edits.action, f"{edits.reason.removesuffix('.')} ({one.rule}).", list(one.ids))
        for one in problems
        if (edits := FileEdits.of(one))
    ]


def _mended(
    stage: Stage,
    problems: Sequence[Problem],
    request: Request,
    examine: Examine,
    folders: ExitStack,
    progress: Progress,
) -> Stage:
    """The stage with the problems' edits, unless they break most of the chats that worked."""
    folder, edits = folders.enter_context(scratch_folder()), map(FileEdits.of, problems)
    apply_file_edits(stage.files.source.files, [*filter(None, edits)], folder, progress)
    files = Origin(locate(str(folder)), stage.files.options)
    folders.callback(forget_model, files.location)
    model, diagnosis = examine(files)
    harms, working = _tried(stage.model, model, request, progress)
    # The prompts differ now, so one answer may go either way by chance.
    if 2 * len(harms) > working:
        rules = ", ".join(one.rule for one in problems)
        left = Unrepaired(f"Left out, to do no harm ({rules}). {harms[0].evidence}", [])
        return replace(stage, left=[*stage.left, left])
    if model:
        # A review belongs to a head, which other models share. What is stored stays as it is.
        reviewed, model.review = stage.model or copy.copy(model), Review(None)
        carry_review(reviewed, model)
    tried = f"The mended files were tried on {counted(working, 'text')} that worked before."
    steps = [*stage.steps, *_steps(problems)]
    notes = [*stage.notes, *[tried] * bool(working), *cost_of(harms)]
    return Stage(files, model, diagnosis, steps, stage.left, notes)


def _tried(
    old: AuditState | None, new: AuditState | None, request: Request, progress: Progress
) -> tuple[list[Harm], int]:
    """What got worse, and how many chats and added tokens worked before."""
    if not (old and new):
        return [], 0
    before, after = labelled("Before", progress), labelled("After", progress)
    try:
        request.policy.check(old.origin, old.device, before)
        version = Version(open_local_runner(old.origin, old.device, progress=before))
    except LmheadError:  # Nothing can get worse in a model that does not load.
        return [], 0
    trial = Trial(old, version, (), (), request.reveal, before)
    del version  # Only one model is in memory at a time.
    mended = Version(open_local_runner(new.origin, new.device, progress=after))
    working = sum(chat.reply.stopped for chat in trial.chats) + len(trial.copied)
    return trial.compare(mended, (), after).harms, working
