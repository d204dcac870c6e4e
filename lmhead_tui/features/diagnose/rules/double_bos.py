"""The examples open with two BOS tokens, or with none."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.examples import opens_with_two, share
from lmhead_tui.features.diagnose.result import Problem, Severity

NAME = "double-bos"


def check(case: DataCase) -> Iterator[Problem]:
    """A lost BOS only warns, since some released models are trained and used without theirs."""
    data = case.data
    if (bos := data.bos) is None:
        return
    examples = data.examples
    if twice := [one for one in examples if opens_with_two(one.ids, bos)]:
        yield Problem(
            NAME,
            Severity.ERROR if 2 * len(twice) >= len(examples) else Severity.WARNING,
            f"{share(twice, examples)} open with BOS twice: {case.name(bos)}. In use the model "
            "is given it once.",
            "Tokenise text that already holds BOS with add_special_tokens=False, or give the "
            "trainer the messages in place of the rendered text.",
            (bos,),
            evidence=(f"The first is {twice[0].place}.",),
            cause="The chat template writes BOS, and then the tokenizer adds another.",
        )
    # A piece of packed text may start anywhere, so it is enough that some text holds BOS.
    never = [one for one in data.answers if one.ids[0] != bos] if data.holders[bos] else examples
    if data.needs_bos and 2 * len(never) >= len(examples):
        yield Problem(
            NAME,
            Severity.WARNING,
            f"{share(never, examples)} open without BOS, though the tokenizer or the template "
            f"puts {case.name(bos)} first. Many models read text badly without it.",
            "Start the chat template with {{ bos_token }}, or tokenise text that lacks BOS with "
            "add_special_tokens=True.",
            (bos,),
            evidence=(f"The first is {never[0].place}.",),
        )


RULE = data_rule(NAME, check)
