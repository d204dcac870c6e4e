"""Text and JSON files, read in passages so that their length costs no memory."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

Format = Literal["text", "jsonl", "json"]
STANDARD_INPUT = "-"

_CORE = 1 << 14
_MARGIN = 512
_SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
_STARTS_A_RECORD = re.compile(rb'\s*\{[ \t]*"')
_STRING = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)(\s*:)?')
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
# With no keys, an object is a list of its values. Numbers hold no text, and may be of any length.
_decode = json.JSONDecoder(
    object_pairs_hook=lambda pairs: [value for _, value in pairs], parse_int=len, strict=False
).decode


@dataclass(frozen=True)
class Passage:
    text: str
    core: range
    """The tokens that start here are its own. The margins let those at a seam come out whole."""
    line: int
    """Of the core's start, from 1."""
    in_one_line: bool
    """True of a JSON string, whose line breaks are not the file's."""

    def line_of(self, offset: int) -> int:
        return self.line + (0 if self.in_one_line else self.text.count("\n", self.core[0], offset))


class Corpus:
    """One file, which may be gzipped or a pipe."""

    def __init__(self, typed: str | os.PathLike[str]) -> None:
        self.name = os.fspath(typed)
        self.format: Format = "text"
        self.lines = self.characters = 0
        self.unparsed_lines = 0
        """Those that should have been JSON, and were read as plain text."""
        self.first_unparsed_line: int | None = None
        self._size = 0
        self.path = Path(os.path.expanduser(typed))  # noqa: PTH111
        if self.name != STANDARD_INPUT:
            with self._explaining():
                if self.path.is_dir():
                    raise LmheadError(
                        f"{self.name} is a folder. Name the files in it, as in {self.path / '*'}."
                    )
                self._size = self.path.stat().st_size * self.path.is_file()

    def passages(self, progress: Progress) -> Iterator[Passage]:
        with self._explaining(), ExitStack() as stack:
            piped = self.name == STANDARD_INPUT
            stored: Any = sys.stdin.buffer if piped else stack.enter_context(self.path.open("rb"))
            name = self.path.name.casefold()
            binary: Any = gzip.open(stored) if name.endswith(".gz") else stored  # noqa: SIM115
            suffix = Path(name.removesuffix(".gz")).suffix
            records = _STARTS_A_RECORD.match(binary.peek(_MARGIN).removeprefix(codecs.BOM_UTF8))
            self.format = _SUFFIXES.get(suffix, "jsonl" if records else "text")
            # Bad bytes are let through, so that their line can be named. Line ends become \n.
            file = io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape")
            stack.callback(file.detach)  # Standard input stays open.
            due = 0
            for passage in self._plain(file) if self.format == "text" else self._records(file):
                self.characters += min(passage.core.stop, len(passage.text)) - passage.core.start
                if self.characters > due:
                    due = self.characters + _CORE
                    progress(f"Scanning {self.name}", self._size and stored.tell(), self._size)
                yield passage

    def _plain(self, file: io.TextIOWrapper) -> Iterator[Passage]:
        line = 1
        for text, core in _with_margins(iter(lambda: file.read(_CORE), "")):
            own = text[core.start : core.stop]
            self._check_utf8(own, line)
            yield Passage(text, core, line, in_one_line=False)
            line += own.count("\n")
            self.lines = line - own.endswith("\n")

    def _records(self, file: io.TextIOWrapper) -> Iterator[Passage]:
        for self.lines, line in enumerate(file, 1):
            self._check_utf8(line, self.lines)
            for string in self._strings(line):
                # JSON can spell half of a surrogate pair, which no tokenizer takes.
                whole = string.encode(errors="replace").decode()
                pieces = (whole[start : start + _CORE] for start in range(0, len(whole), _CORE))
                for text, core in _with_margins(pieces):
                    yield Passage(text, core, self.lines, in_one_line=True)

    def _strings(self, line: str) -> list[str]:
        """The values, at any depth. A key is no text that a model is trained on."""
        try:
            if self.format == "jsonl":
                return [] if line.isspace() else list(_strings_in(_decode(line)))
            # A document may have any layout, but no string in it crosses a line.
            return [_decode(string) for string, is_key in _STRING.findall(line) if not is_key]
        except (ValueError, RecursionError):
            self.unparsed_lines += 1
            self.first_unparsed_line = self.first_unparsed_line or self.lines
            return [line.removesuffix("\n")]

    def _check_utf8(self, text: str, line: int) -> None:
        if bad := _NOT_UTF8.search(text):
            line += text.count("\n", 0, bad.start())
            raise LmheadError(
                f"{self.name} is not UTF-8 text, at line {line:,}. Save it as text or JSON Lines "
                "in UTF-8."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise LmheadError(f"{self.name} is cut off, or not gzipped. Copy it again.") from error
        except OSError as error:
            raise LmheadError(
                f"Cannot read {self.name}: {error.strerror}. Check the path."
            ) from error


def _with_margins(pieces: Iterable[str]) -> Iterator[tuple[str, range]]:
    """Each piece between the ends of its neighbours, and where it lies."""
    rest = iter(pieces)
    before, piece = "", next(rest, "")
    while piece:
        after = next(rest, "")
        # Some tokenizers put a last token of spaces at the very end of the text.
        stop = len(before) + len(piece) + (not after)
        yield before + piece + after[:_MARGIN], range(len(before), stop)
        before, piece = piece[-_MARGIN:], after


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item)
