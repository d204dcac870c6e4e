"""NaN or Inf in the head or the input embedding."""

from collections.abc import Iterator

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Fix, FixAction, Problem, Severity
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
            "`lmhead repair` refills these rows, since no ordinary text holds their tokens."
            if len(unused) == len(ids)
            else "Go back to an earlier checkpoint, or merge or convert again. "
            "`lmhead repair` refills only the rows of tokens that no ordinary text holds.",
            tuple(ids),
            Fix(FixAction.REPLACE_NON_FINITE, unused) if unused else None,
        )
    case.need_embedding()


def _unused(case: Case, ids: list[int]) -> tuple[int, ...]:
    unused = case.vocabulary.is_kind("special", "padding", "unreachable") | case.matrices.never_seen
    named = map(case.named_id, set(case.known_settings.named_tokens) - {"pad_token"})
    unused[[*case.chat_ids, *(one for one in named if one is not None)]] = False
    return tuple(one for one in ids if unused[one])
