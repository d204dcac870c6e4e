"""What the reader of data sets needs from a model: its chat template and its tokenizer."""

import json
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.chat.sandbox import Sandbox
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.files import File
from lmhead_tui.reading.records import Chat
from lmhead_tui.reading.texts import ModelText, Text, check_texts

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def texts_for(model: AuditState, files: Sequence[File], progress: Progress = silent) -> list[Text]:
    """The user's texts or data sets as this model would read them, or else the built-in text."""

    def decode(ids: list[int]) -> str:
        if max(ids, default=0) >= len(model.vocabulary):
            raise LmheadError("Some are too high for this model. Give data tokenised for it.")
        known = [token_id for token_id in ids if token_id >= 0]
        return encoder_of(model, progress).decode(known, skip_special_tokens=False)

    return check_texts(files, progress, ModelText(ChatRenderer(model.origin), decode))


def encoder_of(model: AuditState, progress: Progress) -> "Tokenizer":
    """Return the tokenizer that encodes text, and raise if the model has only a list of tokens."""
    if not (encoder := model.origin.tokenizer(progress).encoder):
        raise LmheadError(
            f"{model.label} lists its tokens, but not how text is cut into them. Give --tokenizer "
            "with the id or folder of a model that has the same tokenizer."
        )
    return encoder


class ChatRenderer:
    """Renders chats with the model's template, which is read only when the first chat is met."""

    def __init__(self, origin: Origin, variables: Mapping[str, str] | None = None) -> None:
        self._origin, self._sandbox, self._variables = origin, Sandbox(), variables or {}
        self._given_up: str | None = None
        weakref.finalize(self, self._sandbox.close)

    @cached_property
    def _template(self) -> ChatTemplate:
        templates = self._origin.source.settings().templates
        if not templates:
            raise LmheadError("The model has no chat template.")
        return templates[0]

    def __call__(self, chats: list[Chat]) -> list[str | None]:
        if self._given_up:
            raise LmheadError(self._given_up)
        try:
            template = self._template
            requests = [
                template.variables(one.messages, tools=_tools(one.tools), **self._variables)
                for one in chats
            ]
            results = self._sandbox.render_each(template.source, requests)
        except LmheadError as error:
            self._given_up = str(error)
            raise
        # The template's own words may quote the data, which may be sensitive.
        return [one if isinstance(one, str) else None for one in results]


def _tools(stored: object) -> object:
    if isinstance(stored, str):  # Arrow has no type for a tool's free-form schema.
        with suppress(ValueError, RecursionError):
            return json.loads(stored or "null") or None
    return stored or None
