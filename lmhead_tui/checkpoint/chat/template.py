"""A chat template, which turns messages into the text that a model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lmhead_tui.checkpoint.chat.sandbox import Sandbox

Message = Mapping[str, object]


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    place: str
    """Where it was found, in words for the user."""
    named_tokens: Mapping[str, str]
    """The variables that a template expects, such as bos_token."""

    def render(self, sandbox: Sandbox, messages: Sequence[Message], **variables: object) -> str:
        """Raises TemplateError. `variables` may hold `tools` or `add_generation_prompt`."""
        return sandbox.render(self.source, self.variables(messages, **variables))

    def variables(self, messages: Sequence[Message], **variables: object) -> dict[str, object]:
        defaults = {"add_generation_prompt": False, "tools": None, "documents": None}
        return {**self.named_tokens, **defaults, **variables, "messages": messages}
