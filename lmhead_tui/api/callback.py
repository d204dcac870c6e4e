"""`LmheadCallback`, which checks a fine-tune from inside a transformers or TRL trainer."""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import Trainer, TrainerCallback

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Problem
from lmhead_tui.features.diagnose.rules.table import checked_rules
from lmhead_tui.features.training.batches import Batch, as_lists, draw_batches
from lmhead_tui.features.training.checks import Report, TrainingChecks
from lmhead_tui.features.training.trainable import is_sharded
from lmhead_tui.vocabulary.literal import literal


class LmheadCallback(TrainerCallback):
    """Stop a doomed fine-tune before its first step, and check the model at each save.

    Use it as in `SFTTrainer(..., callbacks=[LmheadCallback()])`. It raises `LmheadError` before
    the first step if the run cannot work, and after that it only warns. `tokenizer` is needed only
    if neither the trainer nor its collator has one. `ignore` names rules to leave out.
    """

    def __init__(self, *, tokenizer: Any = None, ignore: Iterable[str] | str = ()) -> None:
        self._tokenizer = tokenizer
        self._ignore = checked_rules([ignore] if isinstance(ignore, str) else ignore)
        self._checks: TrainingChecks | None = None
        self._is_waiting = False
        """Whether the checks wait for the first step's own batches. All processes agree on it."""
        self._seen: list[Batch] = []
        self._hook: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        """Check batches that are drawn apart from the run's own, or else wait for the first."""
        self._checks, self._seen = None, []
        self._stop_watching()
        refusal = None
        if state.is_world_process_zero:
            refusal = self._judged(lambda: self._begin(args, **given), state)
        self._agree(refusal)

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        """Check the batches of a stream that could not be read ahead, before any weight changes."""
        if self._is_waiting:
            self._stop_watching()
            checks, seen, self._seen = self._checks, self._seen, []
            refusal = self._judged(lambda: checks.before_training(seen), state) if checks else None
            self._agree(refusal)

    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        """Check the model as it is now, and log the figures. This never ends the run."""
        if not self._checks:
            return
        report = _guarded(self._checks.at_save)
        _say(report, f"At step {state.global_step:,}: ")
        if report.figures and (trainer := _calling_trainer()):
            # TRL's own `log` would also flush the metrics that it is still averaging.
            Trainer.log(trainer, {f"lmhead/{key}": one for key, one in report.figures.items()})

    def _begin(self, args: Any, model: Any, train_dataloader: Any, **given: Any) -> Report:
        trainer = _calling_trainer()
        holders = (
            self._tokenizer,
            given["processing_class"],
            getattr(trainer, "data_collator", None),
        )
        found = (getattr(one, "tokenizer", one) for one in holders)
        tokenizer = next((one for one in found if hasattr(one, "chat_template")), None)
        if tokenizer is None:
            raise LmheadError(
                "The trainer has no tokenizer. Give one: LmheadCallback(tokenizer=…)."
            )
        if not model.can_generate() or model.config.is_encoder_decoder:
            raise LmheadError("These checks are for causal language models.")
        sharded = is_sharded(model) or getattr(trainer, "is_fsdp_enabled", False)
        self._checks = TrainingChecks(model, tokenizer, sharded, self._ignore)
        batches = None
        with suppress(Exception):  # The run's own batches can still be watched.
            batches = draw_batches(train_dataloader, args.train_batch_size)
        if batches is not None:
            return self._checks.before_training(batches)
        self._hook = model.register_forward_pre_hook(self._watch, with_kwargs=True)
        return Report()

    def _watch(self, model: Any, _: object, inputs: dict[str, Any]) -> None:
        if model.training:
            self._seen.append(as_lists(inputs))

    def _stop_watching(self) -> None:
        if self._hook:
            self._hook.remove()
        self._hook = None

    def _judged(self, check: Callable[[], Report], state: Any) -> str | None:
        """Say what a check found, and return the reason to refuse the run, if there is one."""
        report = _guarded(check)
        errors = [one for one in report.problems if one.is_error]
        if not errors or state.global_step:  # A run that is resumed is under way.
            _say(report)
            return None
        _say(Report([one for one in report.problems if not one.is_error]))
        return "\n\n".join(
            [
                "This run cannot work, so it was stopped before its first step.",
                *map(_described, errors),
                f'To train all the same, use LmheadCallback(ignore=["{errors[0].rule}"]).',
            ]
        )

    def _agree(self, refusal: str | None) -> None:
        """Only the first process checks. The others learn its verdict, so that none hangs."""
        is_own = refusal is not None
        refusal, self._is_waiting = broadcast_object_list([refusal, self._hook is not None])
        if refusal:
            raise LmheadError(refusal if is_own else "lmhead stopped the run. Process 0 says why.")


def _guarded(check: Callable[[], Report]) -> Report:
    """Run a check, and turn any exception into a note, so that it cannot end the training."""
    try:
        return check()
    except Exception as error:  # noqa: BLE001
        why = error if isinstance(error, LmheadError) else f"It failed with {error!r}."
        return Report(notes=[f"Not checked: this run. {why}"])


def _calling_trainer() -> Trainer | None:
    """transformers hands a callback no trainer, so it is found among the callers."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Trainer):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else None


def _say(report: Report, when: str = "") -> None:
    for text in (*map(literal, report.notes), *map(_described, report.problems)):
        print(f"lmhead: {when}{text}", file=sys.stderr, flush=True)


def _described(problem: Problem) -> str:
    cause = problem.cause and f"Likely cause: {problem.cause}"
    lines = (problem.message, *problem.evidence, cause, problem.remedy)
    return "\n  ".join([f"{problem.severity} {problem.rule}", *filter(None, lines)])
