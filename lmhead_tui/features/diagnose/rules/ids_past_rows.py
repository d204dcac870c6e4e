"""The examples hold ids for which the model has no row."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.examples import share
from lmhead_tui.features.diagnose.result import Problem, Severity

NAME = "ids-past-rows"


def check(case: DataCase) -> Iterator[Problem]:
    """Negative ids are left alone: some multimodal models mark an image's place with one."""
    data = case.data
    rows = case.input_rows
    if ids := sorted(one for one in data.holders if one >= rows):
        holding = [one for one in data.examples if max(one.ids) >= rows]
        yield Problem(
            NAME,
            Severity.ERROR,
            f"{share(holding, data.examples)} hold ids past the model's last row, {rows - 1}: "
            f"{case.names(ids)}. Training will crash on them.",
            "If you added tokens, call model.resize_token_embeddings(len(tokenizer)). If not, "
            "tokenise the data again with this model's tokenizer.",
            tuple(ids),
            evidence=(f"The first is {holding[0].place}.",),
        )


RULE = data_rule(NAME, check)
