"""The tokenizer can produce an id past the embedding."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Fix, FixAction, Problem, Severity

NAME = "token-without-row"
# BART's summariser and the text-only Gemma 3 dropped these rows, since their task never needs them.
_FOR_OTHER_TASKS = {"<mask>", "[MASK]", "<image_soft_token>"}


def check(case: Case) -> Iterator[Problem]:
    if not (ids := case.ids_without_row):
        return
    spare = _FOR_OTHER_TASKS - {one.text for one in case.markers}
    is_spare = all(case.piece(one) in spare for one in ids)
    yield Problem(
        NAME,
        Severity.WARNING if is_spare else Severity.ERROR,
        f"The embedding has {case.input_rows:,} rows, and none for {case.names(ids)}. Any text "
        f"that holds {'this token' if len(ids) == 1 else 'one of these'} crashes the model.",
        "Add rows with `lmhead repair`, or call resize_token_embeddings and save the model "
        "again. If this is not the model's own tokenizer, use that one.",
        tuple(ids),
        Fix(FixAction.ADD_ROWS, tuple(ids)),
    )
