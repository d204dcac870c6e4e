"""The tokenizer can produce an id past the embedding."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Action, Fix, Problem, Severity

NAME = "token-without-row"


def check(case: Case) -> Iterator[Problem]:
    if ids := case.ids_without_row:
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The embedding has {case.input_rows:,} rows, and none for {case.names(ids)}. Any text "
            f"that holds {'this token' if len(ids) == 1 else 'one of these'} crashes the model.",
            "Add rows with `lmhead repair`, or call resize_token_embeddings and save the model "
            "again. If this is not the model's own tokenizer, use that one.",
            tuple(ids),
            Fix(Action.ADD_ROWS, tuple(ids)),
        )
