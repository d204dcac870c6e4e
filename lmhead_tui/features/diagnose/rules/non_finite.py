"""NaN or Inf in the weights."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from lmhead_tui.checkpoint.roles import head_names, is_embedding
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.stored_weights import first_few, scans
from lmhead_tui.wording import counted

NAME = "non-finite"
_CAUSE = "Training diverged, a cast to float16 overflowed, or a merge divided by zero."


def check(case: Case) -> Iterator[Problem]:
    in_rows: list[Problem] = []
    # The scan of all the weights also covers a head or an embedding that cannot be read as rows.
    with suppress(CannotCheckError, LmheadError):
        yield from (in_rows := list(_in_rows(case)))
    counts = {name: count for scan in scans(case) for name, count in scan.non_finite.items()}
    if in_rows:
        told = {*head_names(counts), *filter(is_embedding, counts)}
        counts = {name: count for name, count in counts.items() if name not in told}
    if counts:
        yield Problem(
            NAME,
            Severity.ERROR,
            f"NaN or Inf is in {counted(len(counts), 'tensor')}. It spreads to every prediction "
            "that uses one.",
            "Go back to an earlier checkpoint, or merge or convert again in bfloat16 or float32.",
            evidence=first_few(
                [f"{quote_text(name)}: {counted(count, 'value')}" for name, count in counts.items()]
            ),
            cause=_CAUSE,
        )
    if any(scan.unreadable for scan in scans(case)):
        raise CannotCheckError("The files cannot be read.")


def _in_rows(case: Case) -> Iterator[Problem]:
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
            cause=_CAUSE,
        )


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
