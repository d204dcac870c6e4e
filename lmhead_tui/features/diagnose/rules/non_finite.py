"""NaN or Inf in the head or the input embedding."""

from collections.abc import Iterator

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted

NAME = "non-finite"


def check(case: Case) -> Iterator[Problem]:
    matrices = case.matrices
    in_head = np.flatnonzero(~matrices.outputs.finite).tolist()
    in_inputs = np.flatnonzero(~matrices.inputs.finite).tolist() if matrices.inputs else []
    if ids := sorted({*in_head, *in_inputs}):
        places = {"the head": in_head, "the input embedding": in_inputs}
        found = " and ".join(
            f"{counted(len(rows), 'row')} of {p}" for p, rows in places.items() if rows
        )
        harm = "Every prediction" if in_head else "Any text with one of these tokens"
        unused = _unused(case, ids)
        yield Problem(
            NAME,
            Severity.ERROR,
            f"NaN or Inf is in {found}: {case.names(ids)}. {harm} can give NaN.",
            "Go back to an earlier checkpoint, or merge or convert again. What the rows of tokens "
            "in use had learned is lost.",
            tuple(ids),
            Fix(
                "refills the rows of tokens that no ordinary text holds." if unused else "", unused
            ),
        )
    case.need_embedding()


def fix(changes: Changes, problem: Problem) -> None:
    assert problem.fix
    changes.rows.damaged.update(problem.ids)
    changes.rows.non_finite.update(problem.fix.ids)
    reason = "Nothing uses these tokens, so harmless rows replace their broken ones."
    changes.step("replace-non-finite", reason, problem.fix.ids)


def _unused(case: Case, ids: list[int]) -> tuple[int, ...]:
    unused = case.vocabulary.is_kind("special", "padding", "unreachable") | case.matrices.never_seen
    named = map(case.named_id, set(case.known_settings.named_tokens) - {"pad_token"})
    unused[[*case.chat_ids, *(one for one in named if one is not None)]] = False
    return tuple(one for one in ids if unused[one])


RULE = Rule(NAME, check, fix, stops_analysis=True, stops_run=True)
