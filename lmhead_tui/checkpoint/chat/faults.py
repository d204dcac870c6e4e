"""Try whether a template holds a chat: its messages, its prompt, its mask and its tool calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.template import MASK_MARKS, ChatTemplate, Message, split_mask
from lmhead_tui.checkpoint.chat.turns import (
    ANSWER,
    LAST_ANSWER,
    LAST_QUESTION,
    QUESTION,
    REASONING,
    SYSTEM,
    Turns,
    after,
)

_WORDS = {
    SYSTEM: "Be brief.",
    QUESTION: "Hello.",
    ANSWER: "Good day.",
    LAST_QUESTION: "Who are you?",
    LAST_ANSWER: "A model.",
    REASONING: "Let me think.",
}
_LONG_TEXT = 'Is 2 < 3, "Émile"?\nIt\'s so & more. ' * 40 + "End"
_CALL_ID, _TOOL, _ARGUMENT, _RESULT = "a1b2c3d4e", "find_weather", "Lisbon", "21 degrees"
# Sound templates open or close the reasoning in the prompt and not in the chat, or the reverse.
_LEEWAY = re.compile(r"\s+|[<\[◁]/?[\w:|]*think[\w|]*[>\]▷]", re.I)


@dataclass(frozen=True)
class Fault:
    message: str
    """The end of a sentence that starts "The chat template"."""
    remedy: str
    shown: dict[str, str]
    """The rendered texts that show it, by what each is. They are untrusted."""
    is_grave: bool = True
    """Whether it is serious. It is not if sound releases do the same, or plain chats work."""


def readable(text: str) -> str:
    """Return a rendered probe with words in place of the digits that stand for its messages."""
    for digits, words in _WORDS.items():
        text = text.replace(digits, words)
    return text


def message_faults(template: ChatTemplate, turns: Turns, sandbox: Sandbox) -> Iterator[Fault]:
    """Every message must be in the chat and in the prompt: once, in order and unchanged."""
    remedy = "Make it write the content of every message as it is."
    said = [QUESTION, ANSWER, LAST_QUESTION, LAST_ANSWER][-len(turns.messages) :]
    for label, text, wanted in (("chat", turns.whole, said), ("prompt", turns.prompt, said[:-1])):
        if (found := re.findall("|".join(said), text)) != wanted:
            fault = "leaves out" if {*wanted} - {*found} else "repeats or reorders"
            yield Fault(f"{fault} messages in a {label}", remedy, {f"A {label}": text})
            return
    if turns.messages[0]["role"] == "system" and SYSTEM not in turns.prompt:
        yield Fault("leaves out the system message", remedy, {"A prompt": turns.prompt}, False)
    question, answer = turns.messages[-2:]
    long = [_saying(question, f"Q: {_LONG_TEXT}"), _saying(answer, f"A: {_LONG_TEXT}")]
    text = _rendered(template, sandbox, long)
    if text.count(_LONG_TEXT) < len(long):
        # Some sound templates escape quotation marks and brackets.
        is_cut = text.count("more. ") < len(long) * _LONG_TEXT.count("more. ")
        yield Fault("changes the text of messages", remedy, {"A chat": text}, is_cut)


def prompt_faults(template: ChatTemplate, turns: Turns, sandbox: Sandbox) -> Iterator[Fault]:
    """After the question, the prompt must go on as the finished chat does, up to the answer."""
    if LAST_QUESTION not in turns.prompt:
        return
    remedy = "Under add_generation_prompt, make it write what a finished chat has before an answer."
    not_a_start = "writes a prompt that is not the start of the finished chat"
    prompt, whole = (text.partition(LAST_QUESTION)[0] for text in (turns.prompt, turns.whole))
    # Some of Mistral's templates write the system message only into the last turn of a prompt.
    if _tight(prompt) != _tight(whole) and (SYSTEM in prompt) == (SYSTEM in whole):
        yield Fault(not_a_start, remedy, {"A prompt": prompt, "The finished chat": whole})
        return
    opening = _tight(after(LAST_QUESTION, turns.prompt))
    unasked = _tight(after(LAST_QUESTION, _rendered(template, sandbox, turns.messages[:-1])))
    # An answer may be introduced differently when it is the last one, or follows reasoning.
    places = (LAST_QUESTION, turns.whole), (QUESTION, turns.whole), (LAST_QUESTION, turns.reasoned)
    headers = [_tight(after(question, text)) for question, text in places if question in text]
    if any(map(opening.startswith, headers)):
        return
    shown = {
        "After the question, the prompt has": after(LAST_QUESTION, turns.prompt),
        "Before the answer, a finished chat has": after(LAST_QUESTION, turns.whole),
    }
    lacking = headers[0].removeprefix(opening)
    if not any(header.startswith(opening) for header in headers):
        yield Fault(not_a_start, remedy, shown)
    elif (opening == unasked and re.search(r"\w", lacking)) or "assistant" in lacking.lower():
        fault = "does not open the assistant's turn in a prompt, so the model writes the header"
        yield Fault(f"{fault} itself, or goes on as the user", remedy, shown)


def mask_faults(
    template: ChatTemplate, turns: Turns, sandbox: Sandbox, stops: Sequence[str]
) -> Iterator[Fault]:
    """An assistant mask must hold each answer and one of the `stops` after it, and no question."""
    if not template.has_mask:
        return
    text, spans = split_mask(_rendered(template, sandbox, turns.messages, **MASK_MARKS))
    masked = "".join(text[span.start : span.stop] for span in spans)
    shown = {"The mask holds": masked}
    remedy = "Put {% generation %} before each answer, and {% endgeneration %} after its stop."
    if LAST_ANSWER not in masked or LAST_QUESTION in masked:
        yield Fault("has an assistant mask that does not match the answers", remedy, shown)
    elif (written := [one for one in stops if one in turns.after_last_answer]) and not any(
        one in after(LAST_ANSWER, masked) for one in written
    ):
        fault = "ends its assistant mask before the stop, so training on it never teaches a stop"
        yield Fault(fault, remedy, shown | {"Outside it lies": written[0]})


def tool_faults(template: ChatTemplate, turns: Turns, sandbox: Sandbox) -> Iterator[Fault]:
    """A template that speaks of reasoning or tool calls must hold chats that have them."""
    remedy = "Plain chats still work. To use this, take the template from the model's maker."
    if LAST_ANSWER not in turns.reasoned:
        shown = {"A chat with reasoning": turns.reasoned}
        yield Fault("loses an answer that comes with reasoning", remedy, shown, False)
    if "tool_calls" in template.source:
        text = tool_chat(template, turns, sandbox)
        if not all(part in text for part in (_TOOL, _ARGUMENT, _RESULT)):
            shown = {"The chat's end": text.rpartition(LAST_QUESTION)[2]}
            yield Fault("loses a tool call or its result", remedy, shown, False)


def tool_chat(template: ChatTemplate, turns: Turns, sandbox: Sandbox) -> str:
    """Render a question, a tool call and its result. Empty if the template refuses them."""
    city = {"city": {"type": "string", "description": "Its name."}}
    parameters = {"type": "object", "properties": city, "required": ["city"]}
    function = {"name": _TOOL, "description": "Gives the weather.", "parameters": parameters}
    question, answer = turns.messages[-2:]
    result = {**_saying(question, _RESULT), "role": "tool", "name": _TOOL, "tool_call_id": _CALL_ID}
    # transformers passes the arguments as a mapping, and OpenAI's clients as JSON.
    forms = {"city": _ARGUMENT}, f'{{"city": "{_ARGUMENT}"}}'
    tools, texts = [{"type": "function", "function": function}], []
    for arguments, silent in product(forms, (_saying(answer, ""), {**answer, "content": None})):
        call = {"name": _TOOL, "arguments": arguments}
        calls = [{"type": "function", "id": _CALL_ID, "function": call}]
        messages = [question, {**silent, "tool_calls": calls}, result]
        texts.append(_rendered(template, sandbox, messages, tools=tools))
    return max(texts, key=lambda text: (_ARGUMENT in text, bool(text)))


def written_by_the_model(template: ChatTemplate, turns: Turns, sandbox: Sandbox) -> str:
    """Return what the template puts around reasoning and tool calls, which replies must keep."""
    calling = tool_chat(template, turns, sandbox) if "tool_calls" in template.source else ""
    call = calling.rpartition(LAST_QUESTION)[2].partition(_RESULT)[0]
    return turns.after_reasoning + (call if _ARGUMENT in call else "")


def _saying(message: Message, text: str) -> Message:
    is_plain = isinstance(message["content"], str)
    return {**message, "content": text if is_plain else [{"type": "text", "text": text}]}


def _rendered(
    template: ChatTemplate, sandbox: Sandbox, messages: Sequence[Message], **variables: object
) -> str:
    try:
        return template.render(sandbox, messages, **variables)
    except TemplateError:
        return ""


def _tight(text: str) -> str:
    return _LEEWAY.sub("", text)
