"""The model fails when it is run, gives empty answers, or cannot follow plain text."""

from collections.abc import Iterator, Sequence

from lmhead_tui.features.diagnose.behaviour.measuring import OPENING
from lmhead_tui.features.diagnose.behaviour.report import answer_line, reading_line
from lmhead_tui.features.diagnose.behaviour.result import Behaviour, Reading
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.quoting import quote_prose, quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "gibberish"
# A loss on the first copy, as a share of the loss of a random guess.
_POOR, _NOISE = 0.4, 0.8
_FAR_WORSE = 1.5
"""A loss this many times the base's, on the first copy, counts as far worse."""
_CAUSE = (
    "The weights were damaged in training, a merge or a conversion, or they do not belong with "
    "this config or this tokenizer. A tiny model that never read English also fails here."
)
_REMEDY = (
    "Compare config.json and the tokenizer with those that it was trained with (--against does), "
    "or go back to an earlier checkpoint."
)
_RETRY = "If this machine was at fault, --run tries again."


def check(case: Case) -> Iterator[Problem]:
    case.need_model()
    case.need_settings()
    case.need_run()


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    if behaviour.failure:
        message = f"The model fails when it is run. {quote_text(behaviour.failure)}"
        yield Problem(NAME, Severity.ERROR, message, f"{_REMEDY} {_RETRY}", cause=_CAUSE)
        return
    chats = behaviour.chats
    if chats and not any(answer.text.strip() for answer in chats.answers):
        yield Problem(
            NAME,
            Severity.ERROR,
            "The model gives empty answers.",
            "Compare the template's prompt with the start of an answer in the training data.",
            evidence=(answer_line(chats.answers[0]),),
            cause="The prompt does not end where answers began in training, or they were empty.",
        )
    yield from _on_plain_text(case, behaviour)


def _on_plain_text(case: Case, behaviour: Behaviour) -> Iterator[Problem]:
    if not (reading := behaviour.reading):
        raise CannotCheckError("The tokenizer cannot spell the English passage that is used.")
    base = behaviour.base_reading
    is_far_worse = base is not None and reading.total > _FAR_WORSE * base.total
    is_poor = is_far_worse or reading.first > _POOR * reading.guessing
    lost_copying = not reading.copies and (is_poor or (base is not None and base.copies))
    evidence = (*_figures(reading, base), *_continuation(behaviour))
    if lost_copying or reading.first > _NOISE * reading.guessing:
        chats = behaviour.chats
        if not (chats and chats.mostly_stop and chats.are_sensible):
            message = "The model writes nonsense: it cannot follow plain text."
            yield Problem(NAME, Severity.ERROR, message, _REMEDY, evidence=evidence, cause=_CAUSE)
            return
    elif not is_far_worse:
        if case.base and not base and not reading.is_good:
            raise CannotCheckError(
                "The base could not be run here, to compare how it reads. --run downloads it."
            )
        return
    yield Problem(
        NAME,
        Severity.WARNING,
        "The model has lost much of its skill at plain text.",
        "If it must do more than its one task, train it at a lower rate, or on more varied data.",
        evidence=evidence,
        cause="A narrow fine-tune does this. So does damage to a few of its weights.",
    )


def _figures(reading: Reading, base: Reading | None) -> Iterator[str]:
    yield reading_line(reading)
    if base:
        yield f"The base's loss is {base.first:.1f}, and then {base.second:.1f}."


def _continuation(behaviour: Behaviour) -> Iterator[str]:
    if behaviour.continuation:
        yield f'After "{OPENING}" it writes: {quote_prose(behaviour.continuation)}'


RULE = Rule(NAME, check, judge=judge)
