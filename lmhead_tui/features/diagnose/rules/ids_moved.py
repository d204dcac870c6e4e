"""A token's id changed, and its row did not follow."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted, some_of

NAME = "ids-moved"
_REMEDY = "Use the tokenizer that the weights were trained with."


def check(case: Case) -> Iterator[Problem]:
    if case.ancestry and (moved := case.ancestry.left_behind()):
        examples = some_of([f"{case.name(new)} was {old}" for new, old in moved.items()])
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The ids of {counted(len(moved), 'token')} changed since the base, and their rows "
            f"did not follow: {examples}. The model reads and writes each as another token.",
            f"{_REMEDY} Add tokens from a list, never from a set, so that their order is the same "
            "in every run.",
            tuple(moved),
        )
    else:
        yield from _shifted(case)


def _shifted(case: Case) -> Iterator[Problem]:
    case.need_head()
    case.need_thorough()
    from lmhead_tui.features.diagnose.twins import find_shift, twin_runs

    matrices, runs = case.need_trained_head(), twin_runs(case.vocabulary)
    for name, matrix in {"head": matrices.outputs, "input embedding": matrices.inputs}.items():
        if matrix and (shift := find_shift(matrix, runs)):
            ids = shift.ids.tolist()
            examples = some_of([f"{case.name(one)} has row {one + shift.by}" for one in ids])
            yield Problem(
                NAME,
                Severity.ERROR,
                f"The tokenizer's ids are off by {abs(shift.by)} from the rows of the {name}, at "
                f"least from id {ids[0]:,} to {ids[-1]:,}. The model takes each for another token.",
                _REMEDY,
                evidence=(f"Judged by the rows of the same word in other forms, {examples}.",),
                cause="A token or a row was put in or taken out before these, and not at the end.",
            )
            return


RULE = Rule(NAME, check)
