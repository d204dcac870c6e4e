"""A token's id changed since the base, and its row did not follow."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted, some_of

NAME = "ids-moved"


def check(case: Case) -> Iterator[Problem]:
    if case.ancestry and (moved := case.ancestry.left_behind()):
        examples = some_of([f"{case.name(new)} was {old}" for new, old in moved.items()])
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The ids of {counted(len(moved), 'token')} changed since the base, and their rows "
            f"did not follow: {examples}. The model reads and writes each as another token.",
            "Use the tokenizer that the weights were trained with. Add tokens from a list, never "
            "from a set, so that their order is the same in every run.",
            tuple(moved),
        )


RULE = Rule(NAME, check)
