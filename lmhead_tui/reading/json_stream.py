"""The records of JSON or JSON Lines of any length, one at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

MAX_RECORD_CHARACTERS = 1 << 26
MAX_DEPTH = 100

_READ_AHEAD = 1 << 18
_LARGEST_CONTAINER = 1 << 22  # A larger one is a wrapper, and is read an item at a time.
_BETWEEN = re.compile(r"[\s,]*")
_KEY_END = re.compile(r"\s*:")
_LIST_OF_RECORDS = re.compile(r'\[\s*(?!\{\s*"(role|from)")[{\["]')
_LIST_OF_NUMBERS = re.compile(r"\[\s*\d")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"(\s*:)?')


class LimitError(Exception):
    """Takes the end of a sentence about a line, with the remedy."""


TOO_LONG = f"is over {MAX_RECORD_CHARACTERS:,} characters long. Split it into shorter records"
TOO_DEEP = f"nests over {MAX_DEPTH} levels deep. Flatten it, or remove it"


class JsonStream:
    """`by_line` is for JSON Lines. What is not JSON comes as a string, and `broken` is told."""

    def __init__(self, pieces: Iterable[str], by_line: bool, broken: Callable[[int], None]) -> None:
        self._pieces, self._by_line, self._broken = iter(pieces), by_line, broken
        self._decode = json.JSONDecoder(strict=not by_line).raw_decode
        self._text, self._at, self._ended = "", 0, False
        self._tried_at_once = False
        self._open = 0  # How many lists and objects were entered and not yet left.
        self.line = 1
        """Where the current record starts."""

    def __iter__(self) -> Iterator[tuple[list[object], str]]:
        """Records of a line each, or else one record with its source."""
        key = None
        while self._skip_to_value():
            if not self._by_line and self._text[self._at] in "]}":
                self._at, self._open = self._at + 1, self._open - 1
            elif lines := self._whole_lines():
                yield lines[0], ""
                self._at, self.line = lines[1], self.line + len(lines[0]) - 1
            elif parsed := self._parse():
                value, end = parsed
                if isinstance(value, str) and (colon := _KEY_END.match(self._text, end)):
                    key, end = value, colon.end()
                    if self._by_line:
                        self._broken(self.line)
                else:
                    yield [{key: value} if key else value], self._text[self._at : end]
                    key = None
                self._move_to(end)
        if self._open:
            self._broken(self.line - self._text.endswith("\n"))

    def _skip_to_value(self) -> bool:
        while True:
            self._move_to(_BETWEEN.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._ended or len(self._text) - self._at > 64:
                return self._at < len(self._text)
            self._read_more()

    def _move_to(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> None:
        """At least doubles what is held, so that a long record is not parsed many times."""
        held = [self._text[self._at :]]
        size = len(held[0])
        if size > MAX_RECORD_CHARACTERS:
            raise LimitError(TOO_LONG)
        wanted = min(max(2 * size, _READ_AHEAD), MAX_RECORD_CHARACTERS + _READ_AHEAD)
        while size < wanted and not self._ended:
            held.append(next(self._pieces, ""))
            size, self._ended = size + len(held[-1]), not held[-1]
        self._text, self._at, self._tried_at_once = "".join(held), 0, False

    def _whole_lines(self) -> tuple[list[object], int] | None:
        """The records of all the lines held, and their end. One call is several times quicker."""
        if self._tried_at_once or not self._by_line:
            return None
        self._tried_at_once, end = True, self._text.rfind("\n", self._at)
        if end > 0:
            lines = self._text[self._at : end]
            with suppress(ValueError, RecursionError):
                # The line ends stay, so that a string that is left open cannot run on.
                listed = "[" + lines.replace("\n", ",\n") + "]"
                if len(records := json.loads(listed)) == len(listed) - len(lines) - 1:
                    return records, end
        return None

    def _parse(self) -> tuple[object, int] | None:
        """The value here and its end, or None after stepping into a list or an object."""
        if not self._by_line and not self._open and _LIST_OF_RECORDS.match(self._text, self._at):
            return self._enter()
        while True:
            text, at = self._text, self._at
            can_enter = not self._by_line and text[at] in "[{"
            try:
                value, end = self._decode(text, at)
                if self._ended or end < len(text) - 64:
                    return value, end
            except RecursionError:
                raise LimitError(TOO_DEEP) from None
            except ValueError as error:
                cut_short = isinstance(error, json.JSONDecodeError) and (
                    error.msg.startswith("Unterminated") or error.pos > len(text) - 64
                )
                if self._ended or not cut_short:
                    if can_enter:
                        self._broken(self.line + text.count("\n", at, getattr(error, "pos", at)))
                        return self._enter()
                    return self._rest_of_line()
                is_wrapper = len(text) - at > _LARGEST_CONTAINER
                if can_enter and is_wrapper and not _LIST_OF_NUMBERS.match(text, at):
                    return self._enter()
            self._read_more()

    def _enter(self) -> tuple[object, int] | None:
        """Steps into a list or an object, which gives no value yet."""
        self._at, self._open = self._at + 1, self._open + 1
        if self._open > MAX_DEPTH:
            raise LimitError(TOO_DEEP)
        return None

    def _rest_of_line(self) -> tuple[str, int]:
        while (end := self._text.find("\n", self._at)) < 0 and not self._ended:
            self._read_more()
        end = len(self._text) if end < 0 else end
        self._broken(self.line)
        self._open = 0  # The closing brackets may be in what is skipped.
        return self._text[self._at : end], end


def string_lines(source: str, line: int) -> list[int]:
    """The line of each string value in an indented record that starts on `line`."""
    lines, done = [], 0
    for found in _STRING.finditer(source):
        if not found[1]:
            line, done = line + source.count("\n", done, found.start()), found.start()
            lines.append(line)
    return lines
