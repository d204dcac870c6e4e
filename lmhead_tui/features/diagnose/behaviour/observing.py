"""Run a model, and find an earlier run of the same files in the cache or the review."""

from contextlib import suppress
from dataclasses import replace

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.weights_hash import files_hash, stored_files_hash
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.measuring import OPENING, measure_chats, measure_reading
from lmhead_tui.features.diagnose.behaviour.result import VERSION, Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.inference.refusals import CannotRunError, NotCausalError
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress
from lmhead_tui.review.decision import StoredRun
from lmhead_tui.review.store import Change

_CONTINUED = 16


def runs_of(model: AuditState) -> dict[str, StoredRun]:
    """Return the review's runs by the hash of their files, with this machine's latest."""
    entry = _slot(model.origin).read()
    cached = [StoredRun(**entry.facts)] if entry else []
    runs = sorted([*model.review.runs.values(), *cached], key=lambda run: run.ran_at)
    return {run.files_hash: run for run in runs}


def keep_run(model: AuditState) -> None:
    """Copy this machine's run to the review, where it outlives the cache."""
    held = model.review.runs
    runs = {key: run for key, run in runs_of(model).items() if held.get(key) != run}
    model.review.record(Change(runs=runs))


def behaviour_of(model: AuditState, case: Case) -> Behaviour:
    """Return an earlier run of these very files, or else run the model. Raises `CannotRunError`.

    --run and --endpoint always run it afresh.
    """
    policy = case.policy
    is_asked_for = policy is not None and (policy.run or policy.endpoint is not None)
    behaviour = None if is_asked_for or case.run_barred_by else _stored(model, case)
    if not behaviour:
        behaviour = _keep(model, _observe(case), case.progress)
    if not (case.base and behaviour.reading):
        return replace(behaviour, base_reading=None)
    return _with_base(model, behaviour, case.base.origin, case)


def _stored(model: AuditState, case: Case) -> Behaviour | None:
    if not (runs := runs_of(model)):
        return None
    entry = _slot(model.origin).read()
    progress = case.progress if case.thorough else None
    run = runs.get(entry.facts["files_hash"] if entry else model.files_hash(progress) or "")
    return Behaviour.from_text(run.result) if run else None


def _observe(case: Case) -> Behaviour:
    is_served = bool(case.policy and case.policy.endpoint is not None)
    try:
        return replace(_measure(case.runner, case), served=is_served)
    except NotCausalError:
        return Behaviour(writes_text=False)
    except LmheadError as error:
        if is_served or isinstance(error, CannotRunError):
            raise
        raise CannotRunError(str(error)) from error
    except (ImportError, NotImplementedError, AssertionError) as error:
        raise CannotRunError(
            f"This machine cannot run the model ({_first_line(error)})."
        ) from error
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        return Behaviour(failure=_first_line(error))  # Its users' own code would fail alike.


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]


def _with_base(model: AuditState, behaviour: Behaviour, base: Origin, case: Case) -> Behaviour:
    """Add how the base reads the same passage, if that is known or the base can be run here."""
    progress = case.progress
    if behaviour.base_hash and behaviour.base_hash == (
        files_hash(base, progress) if case.thorough else stored_files_hash(base)
    ):
        return behaviour
    if case.policy:
        with suppress(LmheadError):
            runner = RunPolicy(case.policy.run).open(base, model.device, progress)
            if (reading := measure_reading(runner, runner.rows, progress)) and reading.is_finite:
                digest = files_hash(base, progress) or ""
                return _keep(
                    model, replace(behaviour, base_hash=digest, base_reading=reading), progress
                )
    return replace(behaviour, base_reading=None)


def _measure(runner: Runner, case: Case) -> Behaviour:
    progress, rows = case.progress, len(case.vocabulary)
    turn_end = next((one for one in case.turn_end_ids if one is not None and one < rows), None)
    reading = measure_reading(runner, rows, progress)
    if reading and not reading.is_finite:
        return Behaviour(failure="Its predictions are NaN or Inf.")
    continuation = ""
    if reading and not reading.is_good:
        prompt = [*runner.text_start, *runner.encode(OPENING)]
        continuation = runner.decode(
            runner.generate([prompt], _CONTINUED, progress=progress)[0].ids
        )
    chats = measure_chats(runner, turn_end, progress)
    return Behaviour(reading=reading, continuation=continuation, chats=chats)


def _keep(model: AuditState, behaviour: Behaviour, progress: Progress) -> Behaviour:
    origin = model.origin
    if digest := model.files_hash(progress):
        run = StoredRun(digest, behaviour.to_text())
        origin.keep_if_unchanged(_slot(origin), Contents(vars(run), {}))
    return behaviour


def _slot(origin: Origin) -> Slot:
    return origin.derived_slot("run", VERSION, (origin.stamps, origin.identities()))
