"""Compare the template and the stop strings that Ollama uses with the model's own template.

Ollama's templates are in Go's language, which is not rendered here. One is judged by whether its
text holds each marker and word that the model's own template writes around a question.
"""

import re
from collections.abc import Iterator

from lmhead_tui.analysis.markers import Chat
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.chat.turns import ANSWER, LAST_QUESTION, QUESTION, Turns, after
from lmhead_tui.checkpoint.facts import OllamaSettings
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.wording import some_of

_ROLES = ("user", "assistant")
_REASONING_TAG = re.compile(r"think|thought|reason|channel|final|analysis", re.IGNORECASE)


def ollama_problems(rule: str, case: Case) -> Iterator[Problem]:
    """Yield a problem if Ollama would not hold a chat in the form that the model was trained on."""
    if not (ollama := case.origin.location.ollama):
        return
    chats = [one.chat for one in (case, case.base) if one and isinstance(one.chat, Chat)]
    if not (rendered := next((chat.rendered for chat in chats if chat.rendered), None)):
        return
    template, turns = rendered[0]
    if ollama.template is not None and not ollama.has_renderer:
        yield from _template(rule, case, ollama, template, turns)
    if early := [stop for stop in ollama.stops if stop.strip() and stop in turns.after_reasoning]:
        yield Problem(
            rule,
            Severity.ERROR,
            f"Ollama stops on {_listed(early)}, which the model writes before its answer.",
            "Remove that PARAMETER stop line from the Modelfile, and create the model again.",
        )


def _template(
    rule: str, case: Case, ollama: OllamaSettings, own: ChatTemplate, turns: Turns
) -> Iterator[Problem]:
    source = ollama.template or ""
    # A template that prints each message's .Role need not spell the roles out.
    held = f"{source} {' '.join(_ROLES)}" if ".Role" in source else source
    if not (lacking := [piece for piece in _pieces(case, turns) if piece not in held]):
        return
    message = (
        f"Ollama's template differs from the model's own, in {own.place}: it never writes "
        f"{_listed(lacking)}. The model gets chats in a form that it was not trained on."
    )
    end = case.turn_end_ids[0] if case.turn_end_ids else None
    if end is not None and not any(stop in case.piece(end) for stop in ollama.stops):
        message += f" Its stop strings differ too, and lack {case.name(end)}."
    # Recent versions prefer the file's template if it can do more, and older ones never do.
    is_passed_over = "tools" in own.source and ".Tools" not in source
    if is_passed_over:
        message += " Recent versions of Ollama may use the model's own template instead."
    yield Problem(
        rule,
        Severity.WARNING
        if is_passed_over and source.strip() == "{{ .Prompt }}"
        else Severity.ERROR,
        message,
        "In the Modelfile, write a TEMPLATE and stop strings that match the model's own template, "
        "and create the model again.",
        evidence=(
            f"Ollama's template: {quote_text(source)}",
            f"Ollama's stop strings: {_listed(list(ollama.stops)) if ollama.stops else 'none'}",
        ),
        cause="The Modelfile has no TEMPLATE for this model, or has that of another family.",
    )


def _pieces(case: Case, turns: Turns) -> list[str]:
    """The markers and the words that open a question and that lead from it to its answer."""
    lead = after(QUESTION, turns.whole) or after(LAST_QUESTION, turns.prompt)
    opening = after(ANSWER, turns.whole)
    # Ollama leaves it to the model to end an answer, and llama.cpp to write the BOS.
    for token_id in (*case.stops, case.named_id("bos_token")):
        opening = opening if token_id is None else opening.replace(case.piece(token_id), " ")
    text = f"{opening} {lead}"
    markers = [marker.text for marker in case.finder.find(text)]
    for marker in markers:
        text = text.replace(marker, " ")
    pieces = dict.fromkeys([*markers, *re.findall(r"\w+", text)])
    return [piece for piece in pieces if not _REASONING_TAG.search(piece)]


def _listed(texts: list[str]) -> str:
    return some_of(list(map(quote_text, texts)))
