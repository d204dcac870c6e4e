"""The chat template does not hold a chat, or a chat model has none."""

import re
from collections.abc import Iterator, Sequence

from lmhead_tui.analysis.markers import Chat
from lmhead_tui.checkpoint.chat import faults
from lmhead_tui.checkpoint.chat.sandbox import Sandbox
from lmhead_tui.checkpoint.chat.turns import LostAnswerError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.loaded import TOKENIZER_CONFIG, file_codec
from lmhead_tui.features.diagnose.ollama import ollama_problems
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.inference.runner import shared_prefix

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
        yield from map(_problem, [*found, *_opening_faults(case), *_rival_faults(case)])
    else:
        case.need_template()


def template_notes(case: Case) -> tuple[str, ...]:
    """Say what users should know of a template, though many sound releases do the same."""
    if _bos_counts(case) != (1, 1):
        return ()
    return (
        "The chat template and the tokenizer each add a BOS. Encode a rendered chat with "
        "add_special_tokens=False, or it will open with two.",
    )


def _bos_counts(case: Case) -> tuple[int, int]:
    """How many BOS tokens the template opens a chat with, and how many the tokenizer adds."""
    # llama.cpp sees to it that a chat has one.
    if not case.conversations or case.known_settings.gguf or not (codec := file_codec(case)):
        return 0, 0
    bos, chat = [case.named_id("bos_token")] * 3, case.conversations[0]
    encodings: list[Sequence[int | None]] = [codec.encode(chat), codec.frame(chat)]
    written, framed = (len(shared_prefix([ids, bos])) for ids in encodings)
    return written, framed - written


def _opening_faults(case: Case) -> Iterator[faults.Fault]:
    written, added = _bos_counts(case)
    remedy = "Start it with {{ bos_token }}, once, if the model was trained that way."
    shown = {"A chat starts": case.conversations[0][:60]}
    if written > 1:
        yield faults.Fault("opens a chat with BOS twice", remedy, shown)
    elif added and not written:
        fault = "writes no BOS, though the tokenizer adds one to plain text, so chats will lack it"
        yield faults.Fault(fault, remedy, shown, is_grave=False)


def _rival_faults(case: Case) -> Iterator[faults.Fault]:
    used = case.known_settings.templates[0]
    if used.place.endswith(".jinja"):
        settings = case.origin.source.tokenizer_files.json(TOKENIZER_CONFIG, case.progress)
        if isinstance(other := settings.get("chat_template"), str) and (
            other.split() not in ([], used.source.split())
        ):
            fault = f"in {used.place} differs from the one in {TOKENIZER_CONFIG}"
            remedy = (
                "Remove the stale one. transformers reads the first, and some tools the second."
            )
            yield faults.Fault(fault, remedy, {}, is_grave=False)


def _lost(case: Case) -> Iterator[Problem]:
    """Report a chat model that has no template, unless template-changed will report it."""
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
