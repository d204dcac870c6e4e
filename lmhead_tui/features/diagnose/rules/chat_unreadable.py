"""The chat template cannot be rendered, or the settings cannot be read."""

from collections.abc import Iterator

from lmhead_tui.checkpoint.chat.turns import LostAnswerError
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "chat-unreadable"


def check(case: Case) -> Iterator[Problem]:
    if isinstance(chat := case.chat, LmheadError):
        message = f"The settings cannot be read: {quote_text(str(chat))}"
        # No stop token can then be checked, or kept out of a ban list.
        yield Problem(NAME, Severity.ERROR, message, "Mend that, and diagnose the model again.")
    elif (fault := chat.fault) and not isinstance(fault, LostAnswerError):
        yield Problem(
            NAME,
            # A sound template may refuse a plain chat, as those of rerankers and guards do.
            Severity.WARNING if fault.is_refusal else Severity.ERROR,
            f"The chat template in {quote_text(chat.settings.templates[0].place)} cannot render a "
            f"plain conversation: {quote_text(fault.fault)}.",
            "Try it with apply_chat_template. If that fails too, take the template from the "
            "model that this one was made from.",
        )


RULE = Rule(NAME, check)
