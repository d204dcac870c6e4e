"""Examples have no token that counts in the loss."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.examples import share
from lmhead_tui.features.diagnose.result import Problem, Severity

NAME = "empty-mask"


def check(case: DataCase) -> Iterator[Problem]:
    """It is an error where nearly every example teaches nothing."""
    data = case.data
    if not (empty := [one for one in data.examples if not any(one.trained[1:])]):
        return
    is_cut = 2 * sum(bool(one.cut_off) for one in empty) > len(empty)
    yield Problem(
        NAME,
        Severity.ERROR if len(empty) > 0.9 * len(data.examples) else Severity.WARNING,
        f"{share(empty, data.examples)} have no tokens under the assistant's mask, so they "
        "teach nothing. A batch of them alone has a loss of zero or NaN.",
        "Raise the maximum length, or leave out the examples with long prompts."
        if is_cut
        else "Check that each example has an answer within the maximum length, under the role "
        "`assistant`, and that the template or the collator marks it.",
        evidence=(f"The first is {empty[0].place}.",),
        cause="The maximum length ends them before their answers begin." if is_cut else "",
    )


RULE = data_rule(NAME, check)
