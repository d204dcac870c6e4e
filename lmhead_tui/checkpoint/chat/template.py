"""A chat template, which turns messages into the text that a model reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lmhead_tui.checkpoint.chat.sandbox import Sandbox

Message = Mapping[str, object]

# Unicode keeps these two code points out of all text.
MASK_MARKS = {"mask_start": "\ufdd0", "mask_end": "\ufdd1"}
"""Variables that make a template mark its assistant mask, for `split_mask` to read."""
_MARK = re.compile("|".join(MASK_MARKS.values()))
_GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    place: str
    """Where it was found, in words for the user."""
    named_tokens: Mapping[str, str]
    """The variables that a template expects, such as bos_token."""

    @property
    def has_mask(self) -> bool:
        """Whether it says, with {% generation %}, which text training is to learn."""
        return bool(_GENERATION_TAG.search(self.source))

    def render(self, sandbox: Sandbox, messages: Sequence[Message], **variables: object) -> str:
        """Render a chat, or raise TemplateError.

        `variables` may hold `tools` or `add_generation_prompt`.
        """
        return sandbox.render(self.source, self.variables(messages, **variables))

    def variables(self, messages: Sequence[Message], **variables: object) -> dict[str, object]:
        """Return all the variables that transformers would give the template for these messages."""
        defaults = {"add_generation_prompt": False, "tools": None, "documents": None}
        return {**self.named_tokens, **defaults, **variables, "messages": messages}


def split_mask(marked: str) -> tuple[str, list[range]]:
    """Return a chat that was rendered with MASK_MARKS without them, and the spans of its mask."""
    edges = [found.start() - count for count, found in enumerate(_MARK.finditer(marked))]
    return _MARK.sub("", marked), [*map(range, edges[::2], edges[1::2])]
