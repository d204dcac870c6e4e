"""The stop ids that generation reads are missing, or are no tokens."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import some_ids

NAME = "no-stop-token"


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    if case.turn_ends or any(one < len(case.vocabulary) for one in settings.stop_ids):
        return
    if settings.stop_ids:
        fault = f"{settings.stop_file} stops on {some_ids(settings.stop_ids)}, past the last row"
    elif settings.config_stop_ids:
        fault = f"{settings.stop_file} has no eos_token_id, and it overrides config.json"
    else:
        return  # An encoder needs none.
    yield Problem(
        NAME,
        Severity.WARNING,
        f"{fault}, so generation will run to its length limit.",
        f"Give the id of the tokenizer's eos token in {settings.stop_file}.",
    )


RULE = Rule(NAME, check)
