"""The chat template does not hold a chat, or a chat model has none."""

import re
from collections.abc import Iterator

from lmhead_tui.analysis.markers import Chat
from lmhead_tui.checkpoint.chat import faults
from lmhead_tui.checkpoint.chat.sandbox import Sandbox
from lmhead_tui.checkpoint.chat.turns import LostAnswerError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.loaded import Codec
from lmhead_tui.features.diagnose.ollama import ollama_problems
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "template-broken"
_ENDS_A_TURN = re.compile(r"im_end|eot|turn|assistant|\|end\|", re.I)
_SHOWN_CHARACTERS = 160


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    assert isinstance(case.chat, Chat)
    yield from ollama_problems(NAME, case)
    if not settings.templates:
        yield from _lost(case)
    elif isinstance(fault := case.chat.fault, LostAnswerError):
        remedy = "Make it write the content of every message, under the keys role and content."
        yield _problem(faults.Fault("leaves out messages", remedy, {"A chat": fault.text}))
    elif default := case.chat.default:
        case.need_thorough()
        stops = [case.piece(one) for one in sorted(case.turn_ends[0].stoppers)]
        with Sandbox() as sandbox:
            found = list(faults.message_faults(*default, sandbox))
            if not any(fault.is_grave for fault in found):  # Or the rest would only repeat it.
                found += faults.prompt_faults(*default, sandbox)
                found += faults.mask_faults(*default, sandbox, stops)
                found += faults.tool_faults(*default, sandbox)
        yield from map(_problem, found)
    else:
        case.need_template()


def template_notes(case: Case) -> tuple[str, ...]:
    """Say what users should know of a template, though many sound releases do the same."""
    encoder = case.tokenizer.encoder if case.conversations else None
    if not encoder or case.known_settings.gguf:  # llama.cpp drops a second BOS.
        return ()
    ids = Codec.of_file(encoder).frame(case.conversations[0])
    if ids[:2] != [case.named_id("bos_token")] * 2:
        return ()
    return (
        "The chat template and the tokenizer each add a BOS. Encode a rendered chat with "
        "add_special_tokens=False, or it will open with two.",
    )


def _lost(case: Case) -> Iterator[Problem]:
    """With a base that has a template, another rule says so outright."""
    ollama = case.origin.location.ollama
    if (case.base and case.base.known_settings.templates) or (ollama and ollama.template):
        return
    if ends := [one for one in case.stops if _ENDS_A_TURN.search(case.piece(one))]:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"Generation stops on {case.names(ends)}, which ends a turn in a chat, but there is no "
            "chat template. Engines will refuse a chat, or guess its format.",
            "If this is a chat model, copy chat_template.jinja from the training run or the base.",
            cause="A conversion or an upload copied only the JSON files.",
        )


def _problem(fault: faults.Fault) -> Problem:
    return Problem(
        NAME,
        Severity.ERROR if fault.is_grave else Severity.WARNING,
        f"The chat template {fault.message}.",
        fault.remedy,
        evidence=tuple(
            f"{label}: {quote_text(faults.readable(text)[-_SHOWN_CHARACTERS:] or 'nothing')}"
            for label, text in fault.shown.items()
        ),
        cause="The template was edited, or was written for another use.",
    )


RULE = Rule(NAME, check)
