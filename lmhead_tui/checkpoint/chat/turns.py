"""Learn what a template writes around the messages, by rendering a short conversation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError, TemplateLimitError
from lmhead_tui.checkpoint.chat.template import ChatTemplate, Message

# Digits survive a template that trims, escapes or changes the case of a message.
_SYSTEM, _QUESTION, _ANSWER, _LAST_QUESTION, _LAST_ANSWER = (f"7305{n}9146" for n in range(5))
_ANY_MESSAGE = re.compile(r"7305\d9146")
_MOST_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class Turns:
    texts: tuple[str, ...]
    """The whole conversation, and the prompt for its last answer."""
    frame: tuple[str, ...]
    """Each stretch of text that the template itself wrote."""
    after_last_answer: str
    after_earlier_answer: str | None
    """Up to the user's next words. None if the template takes one exchange only."""


def probe_turns(template: ChatTemplate, sandbox: Sandbox) -> Turns:
    """Raises TemplateError if the template renders none of the usual conversations."""
    faults = []
    for messages in _conversations():
        try:
            return _turns(template, sandbox, messages)
        except TemplateLimitError:
            raise
        except TemplateError as error:
            faults.append(error)
    raise faults[1]  # That of the plainest conversation.


def _conversations() -> Iterator[list[Message]]:
    """Many templates reject a system turn, and multimodal ones want their content in parts."""
    roles = ("system", "user", "assistant", "user", "assistant")
    texts = (_SYSTEM, _QUESTION, _ANSWER, _LAST_QUESTION, _LAST_ANSWER)
    for contents in (texts, [[{"type": "text", "text": text}] for text in texts]):
        messages: list[Message] = [
            {"role": role, "content": content}
            for role, content in zip(roles, contents, strict=True)
        ]
        yield from (messages, messages[1:], messages[3:])


def _turns(template: ChatTemplate, sandbox: Sandbox, messages: list[Message]) -> Turns:
    whole = template.render(sandbox, messages)
    prompt = ""
    with suppress(TemplateError):
        prompt = template.render(sandbox, messages[:-1], add_generation_prompt=True)
    if len(whole) + len(prompt) > _MOST_CHARACTERS:
        raise TemplateLimitError(f"it writes over {_MOST_CHARACTERS:,} characters for a short chat")
    if _LAST_ANSWER not in whole:
        raise TemplateError("it leaves out the assistant's words")
    frame = [*_ANY_MESSAGE.split(whole), *_ANY_MESSAGE.split(prompt)]
    return Turns(
        (whole, prompt),
        tuple(dict.fromkeys(frame)),
        _after(_LAST_ANSWER, whole),
        _after(_ANSWER, whole) if _ANSWER in whole else None,
    )


def _after(message: str, text: str) -> str:
    return _ANY_MESSAGE.split(text.rpartition(message)[2])[0]
