"""The records of JSON Lines, read by `json`, and of a JSON document of any length, by `ijson`."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import ijson

from lmhead_tui.reading.blocks import (
    MAX_DEPTH,
    MAX_RECORD_CHARACTERS,
    TOO_DEEP,
    TOO_LONG,
    LimitError,
    text_blocks,
)
from lmhead_tui.reading.records import Records, is_message

_LARGEST_CONTAINER = 1 << 22
"""A longer list or object is taken to wrap the data set, and is handed over an item at a time."""
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_WHOLE_VALUES = re.compile(rf'(?:[^"]*+{_STRING})*+(?:[^"]*[,\n])?')
_STRING_OR_NAN = re.compile(rf"({_STRING})|NaN|-?Infinity")
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)

OnBroken = Callable[[int], None]
"""Is given the number of each line that is not JSON. Such a line is handed over as a string."""


def line_records(pieces: Iterable[str], broken: OnBroken, line: int = 1) -> Iterator[Records]:
    """Yield the records of JSON Lines, many at a time."""
    for block, first in text_blocks(pieces, line):
        lines = block.removesuffix("\n").split("\n")
        values = None
        with suppress(ValueError, RecursionError):
            # One call is several times quicker. The line ends keep an open string from running on.
            values = json.loads("[" + ",\n".join(lines) + "]")
        if values is None or len(values) != len(lines):
            values = [_of_line(text, number, broken) for number, text in enumerate(lines, first)]
        yield Records(values, range(first, first + len(lines)))


def _of_line(text: str, line: int, broken: OnBroken) -> object:
    try:
        values = json.loads(f"[{text.strip().removesuffix(',')}]")
    except RecursionError:
        raise LimitError(TOO_DEEP, line) from None
    except ValueError:
        broken(line)
        return text
    return values[0] if len(values) == 1 else values


@dataclass
class _Container:
    """A list or an object that has been opened and not yet closed."""

    items: Any
    line: int
    offset: int
    key: str = ""


def document_records(pieces: Iterable[str], broken: OnBroken) -> Iterator[Records]:
    """Yield the records of a JSON document. From a fault onward, it is read a line at a time."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    builder = _Builder()
    blocks = text_blocks(pieces, 1, lambda text: _WHOLE_VALUES.match(text).end())  # type: ignore[union-attr]
    line = 1
    for block, first in blocks:
        lines = _as_strict_json(block).split("\n")
        for line, text in enumerate(lines, first):
            try:
                parser.send(f"{text}\n".encode(errors="replace"))
            except (ijson.JSONError, ValueError, SystemError):  # The last is for a huge number.
                broken(line)
                yield from builder.finished(line)
                rest = chain(["\n".join(lines[line - first :])], (text for text, _ in blocks))
                yield from line_records(rest, broken, line)
                return
            yield from builder.add(events, line, len(text))
            events.clear()
    try:
        parser.close()
    except ijson.JSONError:
        if builder.is_open:
            broken(line - (not text))
            yield from builder.finished(line)


class _Builder:
    """Builds values from the parser's events, and hands each record over once it is whole."""

    def __init__(self) -> None:
        self._open: list[_Container] = []
        self._string_lines: list[int] = []
        self._offset = self._handed_over = 0

    @property
    def is_open(self) -> bool:
        """Whether a list or an object is still to be closed."""
        return bool(self._open)

    def add(self, events: list[tuple[str, Any]], line: int, length: int) -> Iterator[Records]:
        """Take the events of one stretch of a line, and yield the records that they finish."""
        self._offset += length
        if self._open and self._offset - self._handed_over > MAX_RECORD_CHARACTERS:
            raise LimitError(TOO_LONG, self._open[-1].line)
        for event, value in events:
            if event == "map_key":
                self._open[-1].key = value
            elif event in ("start_map", "start_array"):
                self._open.append(
                    _Container({} if event == "start_map" else [], line, self._offset)
                )
                if len(self._open) > MAX_DEPTH:
                    raise LimitError(TOO_DEEP, line)
            else:
                start = line
                if event == "string":
                    self._string_lines.append(line)
                elif event in ("end_map", "end_array"):
                    closed = self._open.pop()
                    value, start = closed.items, closed.line
                if not self._open:
                    yield self._records([value], start)
                elif self._put(value):
                    yield from self.finished(start)

    def finished(self, line: int) -> Iterator[Records]:
        """Yield the finished items of the open containers, and forget them."""
        values, key = list[object](), ""
        for one in self._open:
            is_list = type(one.items) is list
            if one.items:
                values += [{key: one.items}] if key else one.items if is_list else [one.items]
            one.items, key = ([], key) if is_list else ({}, one.key)
        yield self._records(values, line)

    def _put(self, value: object) -> bool:
        """Put a value in its container, and say whether that makes a record."""
        parent = self._open[-1]
        if type(parent.items) is dict:
            parent.items[parent.key] = value
        else:
            parent.items.append(value)
            if len(self._open) == 1 and is_message(value):  # The document is one chat.
                return False
        is_outer_list = len(self._open) == 1 and type(parent.items) is list
        is_wrapper = is_outer_list or self._offset - parent.offset > _LARGEST_CONTAINER
        return is_wrapper and isinstance(value, str | list | dict)

    def _records(self, values: list[object], line: int) -> Records:
        strings, self._string_lines, self._handed_over = self._string_lines, [], self._offset
        return Records(values, [line] * len(values), strings)


def _as_strict_json(text: str) -> str:
    """Python's own writer emits NaN and halves of surrogate pairs, which ijson refuses."""
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NAN.sub(lambda found: found[1] or "null", text)
    return _LONE_SURROGATE.sub(lambda found: found[1] or "?", text)
