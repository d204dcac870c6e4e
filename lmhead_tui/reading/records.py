"""What a model would read in one record of a data set: text, a chat, or token ids."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import no_warnings
from lmhead_tui.reading.blocks import MAX_DEPTH, TOO_DEEP, LimitError
from lmhead_tui.wording import counted, some_of

Part = str | list[int]
Message = dict[str, Any]

_ID_FIELD = re.compile(
    r"(?!(n|num|max|total|count)_)(.*_)?(input_?ids|token_?ids|tokens)"
    r"|(prompt|completion|response|output|target|chosen|rejected|text)_ids",
    re.IGNORECASE,
)
_NOT_TOKENS = re.compile(r".*(mask|masks|labels|position_ids|token_type_ids|lengths?)")
# Tables with no type for nested values store these as JSON, or as Python prints them.
_MAY_HOLD_JSON = frozenset(
    (
        *("messages", "conversations", "conversation", "chosen", "rejected"),
        *("input_ids", "token_ids", "attention_mask", "labels"),
    )
)
TEXT_FIELDS = ("text", "content")
PROMPT_FIELDS = ("system", "prompt", "instruction", "input", "question", "query")
ANSWER_FIELDS = ("completion", "chosen", "output", "response", "answer")
KNOWN_FIELDS = _MAY_HOLD_JSON.union(TEXT_FIELDS, PROMPT_FIELDS, ANSWER_FIELDS)
_LONGEST_PYTHON = 1 << 20
_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "model": "assistant"}
_REFUSED = "The template refused them. Check their roles and fields."
_MOST_FIELDS_NAMED = 20
_FLAT = {str, int, float, bool, type(None)}


class Records(NamedTuple):
    """Records as a file holds them, and the line or the row on which each starts."""

    values: list[Any]
    lines: Sequence[int]
    string_lines: Sequence[int] = ()
    """The line of each string in them, where a record may span several lines."""


class Parts(NamedTuple):
    """Whole strings and lists of ids, and the line or the row of each."""

    parts: list[Part]
    lines: list[int]


class Chat(NamedTuple):
    messages: list[Message]
    tools: object


Render = Callable[[list[Chat]], list[str | None]]
"""None is for a chat that the template refuses. An LmheadError says why none can be rendered."""
_Found = list[Part | Chat]


class RecordReader:
    """Reads records. With `main_text` it takes only their text or chat, not their URL or date."""

    def __init__(self, render: Render | None, main_text: bool) -> None:
        self._render, self._main_text = render, main_text
        self._counts: Counter[str] = Counter()
        self._chat_fault = _REFUSED if render else "No chat template was given."
        self._unread: set[str] = set()

    def parts(self, records: Records) -> Parts:
        """Return the strings, the rendered chats and the token ids that the records hold."""
        if not self._main_text and (flat := _flat_parts(records)):
            return flat
        parts: _Found = []
        lines: list[int] = []
        for line, record in zip(records.lines, records.values, strict=True):
            try:
                self._add(record, parts, "", 1)
            except LimitError as error:
                raise LimitError(str(error), line) from None
            lines += [line] * (len(parts) - len(lines))
        return self._with_chats_rendered(parts, lines)

    def how_read(self) -> list[str]:
        """Say how many records were chats, and how many were token ids."""
        return [
            f"{counted(count, 'record')} {how}."
            for kind, how in (
                ("chats", "went through the model's chat template"),
                ("ids", "held token ids, which were read in place of any text"),
            )
            if (count := self._counts[kind])
        ]

    def warnings(self) -> list[str]:
        """Say what was not read in full, in sentences that follow the file's name."""
        said = []
        if count := self._counts["bare chats"]:
            chats = counted(count, "chat")
            said.append(f"has {chats} read without a template's markers. {self._chat_fault}")
        if self._unread:
            said.append(
                f"has lists of whole numbers that were not read, in {some_of(sorted(self._unread))}"
                ". If they are token ids, name the field input_ids."
            )
        return said

    def _add(self, value: object, parts: _Found, key: str, depth: int) -> None:
        if isinstance(value, str):
            parts.append(value)
        elif isinstance(value, bytes):
            with suppress(UnicodeDecodeError):  # Text is sometimes stored so, as are images.
                parts.append(value.decode())
        elif not isinstance(value, dict | list | tuple):
            return
        elif depth > MAX_DEPTH:
            raise LimitError(TOO_DEEP)
        elif isinstance(value, dict):
            self._add_fields(value, parts, depth)
        elif is_chat(value):
            parts += chats_in({"messages": value}).values()
        elif not is_numbers(value):
            for item in value:
                self._add(item, parts, key, depth + 1)
        elif key in ("", "ids") or is_id_field(key):
            self._counts["ids"] += 1
            parts.append([one for one in value if type(one) is int])
        elif not _NOT_TOKENS.fullmatch(key) and len(self._unread) < _MOST_FIELDS_NAMED:
            self._unread.add(key)

    def _add_fields(self, record: dict[str, Any], parts: _Found, depth: int) -> None:
        record = unpacked(record)
        lists = {key: value for key, value in record.items() if type(value) is list}
        if ids := _token_ids(lists):
            self._counts["ids"] += 1
            parts += ids
            return
        chats = chats_in(record) if lists else {}
        parts += chats.values()
        if self._main_text:
            main = [record[key] for key in TEXT_FIELDS if isinstance(record.get(key), str)]
            if chats or main:
                parts += [] if chats else main[:1]
                return
        for key, value in record.items():
            if type(value) is str:
                parts.append(value)
            elif not (chats and (key == "tools" or (key in lists and is_chat(value)))):
                self._add(value, parts, key, depth + 1)

    def _with_chats_rendered(self, found: _Found, lines: list[int]) -> Parts:
        """Render all the chats in one call, since a call to the sandbox costs more than a chat."""
        chats = [one for one in found if isinstance(one, Chat)]
        texts: Iterator[str | None] = repeat(None)
        try:
            texts = iter(self._render(chats)) if chats and self._render else texts
        except LmheadError as error:
            self._chat_fault = str(error)
        except RecursionError:
            raise LimitError(TOO_DEEP, lines[0]) from None
        whole = Parts([], [])
        for one, line in zip(found, lines, strict=True):
            parts = self._parts_of(one, next(texts)) if isinstance(one, Chat) else [one]
            whole.parts.extend(parts)
            whole.lines.extend([line] * len(parts))
        return whole

    def _parts_of(self, chat: Chat, rendered: str | None) -> list[Part]:
        self._counts["bare chats" if rendered is None else "chats"] += 1
        if rendered is not None:
            return [rendered]
        found: _Found = []
        for message in chat.messages:
            self._add({key: one for key, one in message.items() if key != "role"}, found, "", 3)
        self._add(chat.tools, found, "tools", 2)
        return [
            part
            for one in found
            for part in (self._parts_of(one, None) if isinstance(one, Chat) else [one])
        ]


def _flat_parts(batch: Records) -> Parts | None:
    """Read records of only strings and numbers without a slow loop, or return None for others."""
    records = batch.values
    if {*map(type, records)} != {dict}:
        return None
    values = [*chain.from_iterable(map(dict.values, records))]
    kinds = {*map(type, values)}
    if not (kinds <= _FLAT and _MAY_HOLD_JSON.isdisjoint(chain.from_iterable(records))):
        return None
    lines = np.repeat(batch.lines, [*map(len, records)]).tolist()
    if kinds == {str}:
        return Parts(values, lines)
    is_text = [type(value) is str for value in values]
    return Parts([*compress(values, is_text)], [*compress(lines, is_text)])


def chats_in(record: dict[str, Any]) -> dict[str, Chat]:
    """Return a record's chats by their fields. In preference data, each follows the one prompt."""
    chats = {key: value for key, value in record.items() if type(value) is list and is_chat(value)}
    prompt = chats.pop("prompt") if "prompt" in chats and len(chats) > 1 else []
    return {
        key: Chat(
            [*map(_message, chat if chat[: len(prompt)] == prompt else prompt + chat)],
            record.get("tools"),
        )
        for key, chat in chats.items()
    }


def unpacked(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record with any chat or list of numbers that it stores as a string parsed."""
    return record | {key: _parsed(record[key]) for key in _MAY_HOLD_JSON & record.keys()}


def _parsed(value: object) -> object:
    if not (isinstance(value, str) and value.startswith("[")):
        return value
    faults = ValueError, TypeError, SyntaxError, MemoryError, RecursionError
    with suppress(*faults):
        if value.startswith("[{'") and len(value) < _LONGEST_PYTHON:
            with no_warnings():
                inner = ast.literal_eval(value)
        else:
            inner = json.loads(value)
        if is_chat(inner) or is_numbers(inner):
            return inner
    return value


@lru_cache(1024)
def is_id_field(key: str) -> bool:
    """Say whether a field's name is one under which token ids are stored."""
    return bool(_ID_FIELD.fullmatch(key))


def is_numbers(values: list[Any] | tuple[Any, ...]) -> bool:
    """Say whether a list holds whole numbers alone, with perhaps some nulls."""
    return bool(values) and type(values[0]) is int and {*map(type, values)} <= {int, type(None)}


def is_chat(values: list[Any] | tuple[Any, ...]) -> bool:
    """Say whether a list is a chat."""
    return bool(values) and all(map(is_message, values))


def is_message(value: object) -> bool:
    """Say whether a value is one turn of a chat, in the usual form or in ShareGPT's."""
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str)
        or (isinstance(value.get("from"), str) and "value" in value)
    )


def _message(turn: Message) -> Message:
    """Give a ShareGPT turn the usual names, and drop the nulls that Arrow fills in."""
    message = {key: value for key, value in turn.items() if value is not None}
    speaker = message.pop("from", None)
    role = message.get("role") or speaker
    said = next((key for key in ("content", "value", "text") if key in message), "content")
    content = message.pop(said, "")
    return {**message, "role": _ROLES.get(str(role), role), "content": content}


def _token_ids(lists: dict[str, list[Any]]) -> list[list[int]]:
    """Return a record's lists of ids, less masked padding. Labels count unless they are a copy."""
    found = []
    for key, ids in lists.items():
        is_target = key == "labels" and len(ids) != len(lists.get("input_ids", ids))
        if (is_target or is_id_field(key)) and is_numbers(ids):
            mask = lists.get(key.replace("input_ids", "attention_mask"), [])
            if mask is not ids and len(mask) == len(ids) and not all(mask):
                ids = [one for one, kept in zip(ids, mask, strict=True) if kept]
            found.append([one for one in ids if one is not None] if None in ids else ids)
    return found
