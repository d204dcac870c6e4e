"""Rows with no token can be sampled, since training did not push them down."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.tokenless import tokenless_rows
from lmhead_tui.wording import counted, some_ids

NAME = "padding-rows"


def check(case: Case) -> Iterator[Problem]:
    if live := tokenless_rows(case).live:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"Training did not push down {counted(len(live), 'row')} with no token "
            f"({some_ids(live)}). Sampling can pick such an id, which then decodes to nothing or "
            "is refused as out of the vocabulary.",
            "Ban their ids when you sample.",
            tuple(live),
            Fix("silences them.", tuple(live)),
        )


RULE = Rule(NAME, check)
