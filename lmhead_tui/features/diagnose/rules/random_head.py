"""The head, or the input embedding, is noise."""

from collections.abc import Iterator, Sequence

from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "random-head"
_FEWEST_ROWS = 32
_FEWEST_INPUT_ROWS = 4096
"""A trained input embedding has little structure, and a small one may show none."""


def check(case: Case) -> Iterator[Problem]:
    matrices = case.matrices
    sample = matrices.outputs.sample
    if len(sample) < _FEWEST_ROWS:
        raise CannotCheckError("The head has too few finite rows to tell noise from training.")
    if not matrices.outputs.spread:
        fault = "The head's rows are all the same"
    elif matrices.head_is_noise:
        fault = "The head's spectrum and coherence are those of random numbers"
    elif len(case.vocabulary) >= _FEWEST_INPUT_ROWS and matrices.embedding_is_noise:
        fault = "The input embedding's spectrum and coherence are those of random numbers"
    else:
        return
    yield Problem(
        NAME,
        Severity.ERROR,
        f"{fault}. It looks untrained, or initialised again by a resize or on loading.",
        "No repair can bring back what it had learned. Take it from an earlier checkpoint, or "
        "train it again.",
    )


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    if not (behaviour.reading and behaviour.reading.is_good):
        yield from (problem for problem in found if problem.rule == NAME)


RULE = Rule(NAME, check, judge=judge, stops_analysis=True)
