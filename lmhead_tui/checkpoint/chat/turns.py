"""Learn what a template writes around the messages, by rendering a short conversation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError, TemplateLimitError
from lmhead_tui.checkpoint.chat.template import ChatTemplate, Message

# Digits survive a template that trims, escapes or changes the case of a message.
SYSTEM, QUESTION, ANSWER, LAST_QUESTION, LAST_ANSWER, REASONING = (f"7305{n}9146" for n in range(6))
_ANY_MESSAGE = re.compile(r"7305\d9146")
_MOST_CHARACTERS = 1 << 16


class LostAnswerError(TemplateError):
    """The template writes a chat without the assistant's words."""

    def __init__(self, text: str) -> None:
        super().__init__("it leaves out the assistant's words")
        self.text = text


@dataclass(frozen=True)
class Turns:
    messages: list[Message]
    """The fullest of the usual conversations that the template accepts."""
    whole: str
    prompt: str
    """The prompt for the last answer. Empty if the template refuses to write one."""
    reasoned: str
    """The whole conversation, with reasoning given for its last answer."""

    @property
    def texts(self) -> tuple[str, str]:
        """The whole conversation, and the prompt."""
        return self.whole, self.prompt

    @property
    def frame(self) -> tuple[str, ...]:
        """Each stretch of text that the template itself wrote."""
        return tuple(dict.fromkeys(part for one in self.texts for part in _ANY_MESSAGE.split(one)))

    @property
    def after_last_answer(self) -> str:
        """What closes the conversation."""
        return after(LAST_ANSWER, self.whole)

    @property
    def after_earlier_answer(self) -> str | None:
        """What comes before the user's next words. None if the template takes one exchange only."""
        return after(ANSWER, self.whole) if ANSWER in self.whole else None

    @property
    def after_reasoning(self) -> str:
        """What the model writes between its reasoning and its answer, if anything."""
        is_first = REASONING in self.reasoned.rpartition(LAST_ANSWER)[0]
        return after(REASONING, self.reasoned) if is_first else ""


def after(message: str, text: str) -> str:
    """Return what a rendered chat holds between this message and the next one."""
    return _ANY_MESSAGE.split(text.rpartition(message)[2])[0] if message in text else ""


def probe_turns(template: ChatTemplate, sandbox: Sandbox) -> Turns:
    """Render the fullest usual conversation that the template accepts, or raise TemplateError."""
    faults = []
    for messages in _conversations():
        try:
            return _turns(template, sandbox, messages)
        except TemplateLimitError:
            raise
        except TemplateError as error:
            faults.append(error)
    with suppress(TemplateError):
        _turns(template, sandbox, next(_conversations()), tools=[])
        faults[1].is_refusal = True  # It is a template for tool use only.
    raise faults[1]  # This is the error of the plainest conversation.


def _conversations() -> Iterator[list[Message]]:
    """Many templates reject a system turn, and multimodal ones want their content in parts."""
    roles = ("system", "user", "assistant", "user", "assistant")
    texts = (SYSTEM, QUESTION, ANSWER, LAST_QUESTION, LAST_ANSWER)
    for contents in (texts, [[{"type": "text", "text": text}] for text in texts]):
        messages: list[Message] = [
            {"role": role, "content": content}
            for role, content in zip(roles, contents, strict=True)
        ]
        yield from (messages, messages[1:], messages[3:])


def _turns(
    template: ChatTemplate, sandbox: Sandbox, messages: list[Message], **variables: object
) -> Turns:
    whole, prompt, reasoned = template.render(sandbox, messages, **variables), "", ""
    with suppress(TemplateError):
        prompt = template.render(sandbox, messages[:-1], add_generation_prompt=True, **variables)
    if len(whole) + len(prompt) > _MOST_CHARACTERS:
        raise TemplateLimitError(f"it writes over {_MOST_CHARACTERS:,} characters for a short chat")
    if not whole.strip():
        raise TemplateError("it writes nothing", is_refusal=True)
    if LAST_ANSWER not in whole:
        raise LostAnswerError(whole)
    # Templates do not agree on the field that holds reasoning.
    reasoning = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), REASONING)
    with suppress(TemplateError):
        last = {**messages[-1], **reasoning}
        reasoned = template.render(sandbox, [*messages[:-1], last], **variables)
    return Turns(messages, whole, prompt, reasoned[:_MOST_CHARACTERS])
