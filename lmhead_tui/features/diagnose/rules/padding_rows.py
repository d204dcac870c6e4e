"""Rows with no token can be sampled, since training did not push them down."""

from collections.abc import Iterator

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Fix, Problem, RowState, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted, some_ids

NAME = "padding-rows"
_LEAST_PUSH = 0.5
"""Of the way from the mean row to the unused rows."""


def check(case: Case) -> Iterator[Problem]:
    case.need_head()
    if not (padding := case.vocabulary.is_kind("padding")).any():
        return
    matrices = case.need_trained_head()
    head = matrices.outputs
    ids = np.flatnonzero(padding & head.finite & ~matrices.silenced)
    if matrices.unused:
        live = ids[~matrices.pushed_down(ids, _LEAST_PUSH)].tolist()
    else:
        initial = RowState.ZERO, RowState.MEAN, RowState.RANDOM, RowState.COPIED
        live = [key for key, state in matrices.output_judge.states(ids).items() if state in initial]
    if live:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"Training did not push down {counted(len(live), 'row')} with no token "
            f"({some_ids(live)}). Sampling can pick such an id, which then decodes to nothing or "
            "is refused as out of the vocabulary.",
            "Ban their ids when you sample.",
            tuple(live),
            Fix("silences every row that has no token.", tuple(live)),
        )


RULE = Rule(NAME, check)
