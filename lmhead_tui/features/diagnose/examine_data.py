"""Check the examples of data files against a model. The result is never cached."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.passages import hidden_places
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.data.case import DataCase
from lmhead_tui.features.diagnose.data.encoding import encoded
from lmhead_tui.features.diagnose.data.examples import Example, TrainingData
from lmhead_tui.features.diagnose.data.layout import Layout
from lmhead_tui.features.diagnose.data.writing import added_targets
from lmhead_tui.features.diagnose.data_summary import DataSummary, ExampleToken, WrittenToken
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.examine import apply_checks
from lmhead_tui.features.diagnose.hiding import shown
from lmhead_tui.features.diagnose.result import Awaits, Diagnosis, UncheckedRules
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.rules.table import DATA_RULES
from lmhead_tui.features.diagnose.run import base_evidence, too_broken_to_run
from lmhead_tui.features.diagnose.waivers import NO_RUN
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.inference.refusals import CannotRunError
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress
from lmhead_tui.reading.examples import Sample, sample_examples
from lmhead_tui.reading.files import File
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_MEND_FIRST = "The errors in the model's files must be mended first."


@dataclass(frozen=True)
class GivenData:
    """What --data and --max-length gave."""

    sample: Sample
    max_length: int | None


def read_data(
    files: Sequence[File], max_length: int | None, progress: Progress
) -> GivenData | None:
    """Read the files before the model is opened, so that a wrong one is refused at once."""
    if max_length is not None and (max_length < 1 or not files):
        raise LmheadError("--max-length takes a number of tokens from 1 up, and needs --data.")
    return GivenData(sample_examples(files, progress), max_length) if files else None


def with_data(
    found: Diagnosis,
    model: AuditState,
    against: Origin | None,
    given: GivenData,
    policy: RunPolicy | None,
    reveal: bool,
    progress: Progress,
) -> Diagnosis:
    """Add to a model's diagnosis what the rules on data find, and a summary of the data."""

    def tokenise(case: DataCase) -> TrainingData:
        case.need_settings()
        layout = Layout(case, read_framing(case.origin, progress))
        if not (examples := [*encoded(case, layout, given.sample.examples)]):
            raise CannotCheckError("The chat template refuses every chat. Check their roles.")
        return layout.data(examples, given.max_length)

    def open_runner() -> Runner:
        if too_broken_to_run(found):
            raise CannotCheckError(_MEND_FIRST)
        try:
            return (policy or RunPolicy()).open(model.origin, model.device, progress)
        except CannotRunError as reason:
            raise CannotCheckError(literal(str(reason)), Awaits.RUN) from None

    base = base_evidence(against, progress)
    case = DataCase(
        model.origin, model.analysis, progress, base, read_data=tokenise, open_runner=open_runner
    )
    own = shown(apply_rules(case, DATA_RULES), model, model.lexicon, reveal)
    problems = sorted((*found.problems, *own.problems), key=lambda one: not one.is_error)
    found = replace(found, problems=tuple(problems), unchecked=(*found.unchecked, *own.unchecked))
    if policy and policy.is_waived:
        found = found.waiving(own.awaiting_run, NO_RUN)
    with suppress(CannotCheckError):
        return replace(found, data=_summary(case, given.sample, model, reveal))
    return found


def without_data(found: Diagnosis) -> Diagnosis:
    """Say that the data went unchecked, since the model is too broken to open."""
    left = UncheckedRules(tuple(rule.name for rule in DATA_RULES), _MEND_FIRST)
    return replace(found, unchecked=(*found.unchecked, left))


def apply_rules(case: DataCase, rules: Iterable[Rule]) -> Diagnosis:
    """Apply just these rules. The messages still hold marked quotations."""
    problems, unchecked = apply_checks(case, {one.name: partial(one.check, case) for one in rules})
    return Diagnosis(tuple(problems), unchecked)


def _summary(case: DataCase, sample: Sample, model: AuditState, reveal: bool) -> DataSummary:
    examples, stops = case.data.examples, {*case.stops}
    lost = [one for one in examples if not one.keeps_stop(stops)]
    example, notes, written = (lost or examples)[0], _notes(case, sample), []
    with suppress(CannotCheckError):
        written = [
            WrittenToken(one.id, model.token(one.id, reveal).text, one.places, one.written)
            for one in case.writing
        ]
        if left := len(added_targets(case.data, case.added_ids)) - len(written):
            notes.append(f"{counted(left, 'rarer added token')} in the data went unverified.")
    return DataSummary(
        sample.total,
        len(examples),
        len(examples) - len(lost),
        max(len(one.ids) + len(one.cut_off) for one in examples),
        example.place,
        _tokens(example, case, model, reveal),
        tuple(written),
        tuple(notes),
    )


def _notes(case: DataCase, sample: Sample) -> list[str]:
    notes, examples = [*sample.warnings], case.data.examples
    if len(sample.examples) < sample.total:
        notes.append(
            f"The data is large, so {len(sample.examples):,} of its {sample.total:,} examples "
            "were sampled evenly, the same ones each time. `lmhead scan` reads all of it."
        )
    if refused := len(sample.examples) - len(examples):
        notes.append(
            f"{counted(refused, 'example')} that the chat template refuses went unchecked."
        )
    if any(one.stop_is_assumed for one in examples):
        notes.append("A stop was appended to text that lacks one, as TRL's SFTTrainer does.")
    return notes


def _tokens(
    example: Example, case: DataCase, model: AuditState, reveal: bool
) -> tuple[ExampleToken, ...]:
    ids = [*example.ids, *example.cut_off]
    texts = [case.piece(one) if one >= 0 else "" for one in ids]
    known = [at for at, one in enumerate(ids) if 0 <= one < model.rows and not reveal]
    hidden = {known[at] for at in hidden_places(model, [ids[at] for at in known])}
    return tuple(
        ExampleToken(
            token_id,
            None if at in hidden else texts[at],
            "cut off"
            if at >= len(example.ids)
            else "trained"
            if example.trained[at]
            else "context",
        )
        for at, token_id in enumerate(ids)
    )
