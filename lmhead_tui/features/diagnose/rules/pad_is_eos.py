"""The padding token is the one that ends a turn or a document."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "pad-is-eos"


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    pad = case.named_id("pad_token") if "pad_token" in settings.named_tokens else settings.pad_id
    # Only the token that training data ends with matters, and not every other stop id.
    ends = case.turn_end_ids
    if not ends:
        eos = case.named_id("eos_token")
        ends = [*settings.stop_ids[:1]] if eos is None else [eos]
    if pad is not None and pad in ends:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"{case.name(pad)} is both the padding and the stop token. A collator that masks "
            "padding by its id also masks every stop, so a fine-tune unlearns stopping.",
            "Before you fine-tune, set pad_token to a token that nothing else uses. "
            "Generation is not affected.",
            (pad,),
        )


RULE = Rule(NAME, check, names_sound_tokens=True)
