"""Check the examples of data files against a model. The result is never cached."""

from collections.abc import Callable
from contextlib import suppress
from itertools import groupby

from lmhead_tui.audit.model import Model
from lmhead_tui.features.diagnose.data.case import DataCase
from lmhead_tui.features.diagnose.data.encoding import encoded
from lmhead_tui.features.diagnose.data.examples import Example, TrainingData
from lmhead_tui.features.diagnose.data.layout import Layout
from lmhead_tui.features.diagnose.data.summary import DataSummary, ExampleToken, WrittenToken
from lmhead_tui.features.diagnose.data.writing import added_targets
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence
from lmhead_tui.features.diagnose.examine import examine
from lmhead_tui.features.diagnose.hiding import sensitive_texts, shown
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.rules.table import DATA_RULES
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress
from lmhead_tui.reading.examples import Sample
from lmhead_tui.wording import counted


def examine_data(
    model: Model,
    base: Evidence | None,
    sample: Sample,
    max_length: int | None,
    open_runner: Callable[[], Runner],
    progress: Progress,
    reveal: bool,
) -> tuple[Diagnosis, DataSummary | None]:
    """Return what the rules on data find, and a summary if the examples could be tokenised."""

    def read_data(case: DataCase) -> TrainingData:
        case.need_settings()
        layout = Layout(case, read_framing(case.origin, progress))
        if not (examples := [*encoded(case, layout, sample.examples)]):
            raise CannotCheckError("The chat template refuses every chat. Check their roles.")
        return layout.data(examples, max_length)

    case = DataCase(
        model.origin, model.analysis, progress, base, read_data=read_data, open_runner=open_runner
    )
    found = shown(examine(case, DATA_RULES), model, model.lexicon, reveal)
    try:
        return found, _summary(case, sample, model, reveal)
    except CannotCheckError:
        return found, None


def _summary(case: DataCase, sample: Sample, model: Model, reveal: bool) -> DataSummary:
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
    example: Example, case: DataCase, model: Model, reveal: bool
) -> tuple[ExampleToken, ...]:
    ids = [*example.ids, *example.cut_off]
    texts = [case.piece(one) if one >= 0 else "" for one in ids]
    hidden = set[int]() if reveal else _sensitive_places(texts, model)
    hidden |= {at for at, one in enumerate(ids) if not reveal and one in model.sensitivity.hits}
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


def _sensitive_places(texts: list[str], model: Model) -> set[int]:
    """A sensitive word may be spelled in pieces that are each harmless."""
    words: list[list[int]] = []
    for is_letters, places in groupby(range(len(texts)), lambda at: texts[at].strip().isalpha()):
        for count, at in enumerate(places if is_letters else ()):
            if not count or texts[at][0].isspace():
                words.append([])
            words[-1].append(at)
    spelled = ["".join(texts[at] for at in word) for word in words]
    found = sensitive_texts({*spelled}, model.lexicon)
    return {at for word, text in zip(words, spelled, strict=True) if text in found for at in word}
