"""The checks that are made before a fine-tune's first step, and at each save."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory
from typing import Any

from lmhead_tui.analysis.in_memory import model_origin
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.memory_source import undisturbed
from lmhead_tui.checkpoint.values import search
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.measuring import measure_chats
from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.data.case import DataCase
from lmhead_tui.features.diagnose.data.examples import TrainingData, share
from lmhead_tui.features.diagnose.data.layout import Layout
from lmhead_tui.features.diagnose.data.writing import verify_writing
from lmhead_tui.features.diagnose.examine_data import apply_rules
from lmhead_tui.features.diagnose.hiding import shown
from lmhead_tui.features.diagnose.result import Diagnosis, Problem, Severity
from lmhead_tui.features.diagnose.rules import (
    double_bos,
    empty_mask,
    ids_past_rows,
    never_stops,
    stop_not_in_data,
    stop_token_mismatch,
    token_not_written,
)
from lmhead_tui.features.training import frozen_markers
from lmhead_tui.features.training.batches import Batch, has_next_token_labels, sequences
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.progress import silent
from lmhead_tui.wording import some_of

_ON_BATCHES = (stop_not_in_data.RULE, empty_mask.RULE, ids_past_rows.RULE, double_bos.RULE)
_ONLY_WARN = (double_bos.NAME, stop_token_mismatch.NAME)
"""A run with one of these faults still gives a model that works, or that can be mended after."""
_FEWEST_EXAMPLES = 4
_NO_LABELS = (
    "Not checked: the stop, BOS and untrained markers. The batches have no labels for the next "
    "token, as in preference or reinforcement training."
)
_SHARDED = "The weights are sharded, so no process holds them all."


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    """Their texts are safe to print."""
    notes: list[str] = field(default_factory=list)
    """What was checked, and what was not."""
    figures: dict[str, float] = field(default_factory=dict)


class TrainingChecks:
    """The checks of one run. None of them changes the model, its mode or the random state."""

    def __init__(
        self, model: Any, tokenizer: Any, is_sharded: bool, ignore: Collection[str]
    ) -> None:
        self._model, self._tokenizer, self._ignore = model, tokenizer, ignore
        self._cannot_run = _SHARDED if is_sharded else None
        self._framing = Framing.of(tokenizer)
        self._case: DataCase | None = None

    def before_training(self, batches: list[Batch]) -> Report:
        """Check the batches, and that the rows which need training are trainable."""
        batches = batches if all(map(has_next_token_labels, batches)) else []
        with self._origin() as origin:
            case = self._case = DataCase(
                origin,
                None,
                silent,
                read_data=lambda case: self._data(case, batches),
                open_runner=lambda: LocalRunner(self._model, self._framing),
            )
            if not case.data.examples:
                return Report(notes=[_NO_LABELS])
            rules = [*_ON_BATCHES, *([stop_token_mismatch.RULE] if case.data.answers else [])]
            found = apply_rules(
                case, [*rules, *([] if self._cannot_run else [frozen_markers.RULE])]
            )
        examples = case.data.examples
        kept = [one for one in examples if one.keeps_stop(case.stops)]
        notes = [f"In the batches that were checked, {share(kept, examples)} keep their stop."]
        notes += [one.sentence for one in found.unchecked]
        if self._cannot_run:
            notes.append(
                "Not checked: frozen markers and ids past the last row and, at each save, NaN, "
                f"stopping and added tokens. {self._cannot_run} Run `lmhead diagnose` with --data "
                "on a saved checkpoint."
            )
        return Report(self._shown([_softened(one, case) for one in found.problems]), notes)

    def at_save(self) -> Report:
        """Search the trained weights for NaN, and run the model on a few chats and examples."""
        report, case = Report(), self._case
        if self._cannot_run or not case:
            return report
        with undisturbed(self._model):
            trained = {k: one for k, one in self._model.named_parameters() if one.requires_grad}
            counts = {name: search([one]).non_finite for name, one in trained.items()}
            report.figures["non_finite"] = sum(counts.values())
            if names := [name for name, count in counts.items() if count]:
                message = f"The weights hold NaN or Inf, in {some_of(names)}."
                remedy = "Go back to the last checkpoint before this, and lower the learning rate."
                report.problems.append(Problem("non-finite", Severity.ERROR, message, remedy))
            else:
                runner = LocalRunner(self._model, self._framing)
                _check_stopping(case, runner, report)
                _check_added_tokens(case, runner, report)
        return replace(report, problems=self._shown(report.problems))

    def _data(self, case: DataCase, batches: list[Batch]) -> TrainingData:
        layout = Layout(case, self._framing)
        return layout.data(
            [
                layout.example(one, f"sequence {place} of sampled batch {number}")
                for number, batch in enumerate(batches, 1)
                for place, one in enumerate(sequences(batch, self._tokenizer.pad_token_id), 1)
            ]
        )

    @contextmanager
    def _origin(self) -> Iterator[Origin]:
        """Yield the model's origin or, if its weights cannot be read here, its tokenizer's."""
        with ExitStack() as stack:
            origin = None
            try:
                if not self._cannot_run:
                    origin = stack.enter_context(model_origin(self._model, self._tokenizer))
            except LmheadError as error:
                self._cannot_run = str(error)
            if not origin:
                folder = stack.enter_context(TemporaryDirectory(prefix="lmhead-"))
                self._tokenizer.save_pretrained(folder)
                self._model.generation_config.to_json_file(f"{folder}/generation_config.json")
                origin = Origin(locate(f"{folder}/tokenizer.json"), ReadOptions())
            yield origin

    def _shown(self, problems: list[Problem]) -> list[Problem]:
        kept = tuple(one for one in problems if one.rule not in self._ignore)
        return [*shown(Diagnosis(kept), None, load_lexicon(()), False).problems] if kept else []


def _check_added_tokens(case: DataCase, runner: LocalRunner, report: Report) -> None:
    if results := verify_writing(case.data, case.added_ids, runner):
        report.figures["added_tokens_written"] = min(one.written / one.places for one in results)
        report.problems += token_not_written.problems(case, results)


def _check_stopping(case: DataCase, runner: LocalRunner, report: Report) -> None:
    if case.data.examples and not case.data.answers:
        return  # Plain text teaches no chat.
    if not (chats := measure_chats(runner, next(iter(case.turn_end_ids), None))):
        _check_stopping_in_data(case, runner, report)
        return
    report.figures["stop_chance"] = chats.stop_chance
    report.figures["answers_stopped"] = chats.stopped / len(chats.answers)
    # A model that has a base is not excused as a base model that never learned to chat.
    report.problems += never_stops.judge(replace(case, base=case), Behaviour(chats=chats), ())


def _check_stopping_in_data(case: DataCase, runner: LocalRunner, report: Report) -> None:
    """Without a chat template, the model is given the data's own finished answers."""
    if not (results := verify_writing(case.data, case.stops, runner)):
        return
    most_used = results[0]
    report.figures["answers_stopped"] = most_used.written / most_used.places
    if not most_used.works:
        message = (
            f"The model stopped after {most_used.written} of {most_used.places} finished answers "
            "from the data."
        )
        remedy = "Early in a run, that may pass. If it lasts, train the stop token's row."
        report.problems.append(Problem(never_stops.NAME, Severity.WARNING, message, remedy))


def _softened(problem: Problem, case: DataCase) -> Problem:
    """Keep as errors only the faults with which the run cannot work."""
    examples = case.data.examples
    # A few examples may be cut off by chance, but a collator that masks one stop masks them all.
    is_guess = len(examples) < _FEWEST_EXAMPLES and not all(
        one.stop_places(case.stops) for one in examples
    )
    by_chance = is_guess and problem.rule in (stop_not_in_data.NAME, empty_mask.NAME)
    warns = by_chance or problem.rule in _ONLY_WARN
    return replace(problem, severity=Severity.WARNING) if warns else problem
