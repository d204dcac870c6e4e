"""The one reader of texts and data sets. It streams, so a file's length costs no memory."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal, NamedTuple

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.files import BAD_BYTES, blocks_of, decoded, path_of
from lmhead_tui.reading.json_stream import (
    MAX_RECORD_CHARACTERS,
    TOO_LONG,
    JsonStream,
    LimitError,
    string_lines,
)
from lmhead_tui.reading.records import Parts, RecordReader, Render
from lmhead_tui.wording import counted

Format = Literal["text", "jsonl", "json", "parquet", "arrow"]

_CORE = 1 << 14
_MARGIN = 512
_ROWS_AT_ONCE = 128
_ARROW_FILE, _ARROW_STREAM, _PARQUET = b"ARROW1", b"\xff\xff\xff\xff", b"PAR1\x15"
_JSON_SUFFIX = re.compile(r"\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zst|zstd))?$", re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*[\d{]|"[^\n]*"\s*[,\]]))')
_LINES_OF_IDS = re.compile(r"(\s*\[[\d, ]+\]\n)*\s*\[[\d, ]+\]?\s*")
_FIRST_LINE_IS_WHOLE = re.compile(r"\s*(\{[^\n]*\}|\[[^\n]*\])[ \t]*(\n\s*[^\s,\]]|\n?\Z)")
_INDENTED = re.compile(r"\s*[\[{]\s*\n")


class NotTextError(LmheadError):
    """A file is binary, or is text in an old encoding."""


class Passage(NamedTuple):
    """A stretch of text, with a margin from its neighbours so that its tokens come out whole."""

    text: str
    core: range
    """The tokens that start here are its own."""
    line: int
    """Of the core's start, from 1. In Parquet and Arrow it is the row."""
    in_one_line: bool
    """True of a record's string, whose line breaks are not the file's."""


@dataclass
class BadLines:
    count: int = 0
    first: int | None = None
    last: int = 0

    def add(self, line: int) -> None:
        if line > self.last:
            self.count, self.first, self.last = self.count + 1, self.first or line, line


class DataFile:
    """One reading of one file or pipe. Its counts are whole once the reading has ended."""

    def __init__(
        self,
        name: str,
        render: Render | None = None,
        *,
        main_text: bool = False,
        copy: Path | None = None,
    ) -> None:
        """`copy` holds what a pipe gave. RecordReader explains `main_text`."""
        self.name, self._copy = name, copy
        self.format: Format = "text"
        self.lines = self.characters = self.token_ids = 0
        self.unparsed, self.undecoded = BadLines(), BadLines()
        self._records = RecordReader(render, main_text)

    def how_read(self) -> list[str]:
        return self._records.how_read()

    def warnings(self) -> list[str]:
        said = [
            f"has {counted(bad.count, 'line')} {fault}. The first is line {bad.first}."
            for bad, fault in (
                (self.unparsed, "of invalid JSON, read as plain text"),
                (self.undecoded, "with bytes that are not UTF-8, read as question marks"),
            )
            if bad.count
        ]
        said += self._records.warnings()
        if not self.characters and not self.token_ids:
            said.append("holds no text and no token ids.")
        return [f"{self.name} {one}" for one in said]

    def passages(self, progress: Progress = silent) -> Iterator[Passage | Parts]:
        """Plain text and long strings come as passages, and all else as it is."""
        batches = self.parts(progress)
        batches = chain([next(batches, Parts([], []))], batches)  # Reading finds the format.
        if self.format == "text":
            line = 1
            pieces = (str(piece) for batch in batches for piece in batch.parts)
            for text, core in with_margins(pieces, _MARGIN):
                yield Passage(text, core, line, False)
                line += text.count("\n", core.start, core.stop)
            return
        for batch in batches:
            if max(map(len, batch.parts), default=0) <= _CORE:
                yield batch
                continue
            for part, line in zip(*batch, strict=True):
                if isinstance(part, str) and len(part) > _CORE:
                    for text, core in with_margins(in_pieces([part], _CORE), _MARGIN):
                        yield Passage(text, core, line, True)
                else:
                    yield Parts([part], [line])

    def parts(self, progress: Progress = silent) -> Iterator[Parts]:
        """Plain text comes in pieces. A string may hold lone surrogates: see `as_utf8`."""
        blocks = blocks_of(self.name, progress, self._copy)
        first = next(blocks, b"")
        if first.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM)):
            self.format = "parquet" if first.startswith(_PARQUET) else "arrow"
            batches = self._of_table(first, blocks, progress)
        else:
            pieces = self._checked(decoded(chain([first], blocks)))
            start = next(pieces, "")
            self.format = _format_of(self.name, start)
            pieces = chain([start], pieces) if start else pieces
            plain = (Parts([piece], [0]) for piece in pieces)
            batches = plain if self.format == "text" else self._of_json(pieces)
        for batch in batches:
            ids = sum(len(part) for part in batch.parts if type(part) is list)
            self.token_ids += ids
            self.characters += sum(map(len, batch.parts)) - ids
            yield batch

    def _checked(self, pieces: Iterable[str]) -> Iterator[str]:
        """Counts the lines, and notes those with bad bytes."""
        line = 1
        for piece in pieces:
            if not self.lines and piece.count(BAD_BYTES) + piece.count("\0") > 4 + len(piece) / 10:
                raise NotTextError(
                    f"{self.name} is not UTF-8 text, Parquet or Arrow. Save it as one of those."
                )
            if BAD_BYTES in piece:
                for number, text in enumerate(piece.split("\n"), line):
                    if BAD_BYTES in text:
                        self.undecoded.add(number)
            line += piece.count("\n")
            self.lines = line - piece.endswith("\n")
            yield piece

    def _of_json(self, pieces: Iterable[str]) -> Iterator[Parts]:
        stream = JsonStream(pieces, self.format == "jsonl", self.unparsed.add)
        try:
            for records, source in stream:
                batch = self._records.parts(records, stream.line)
                lines = string_lines(source, stream.line) if "\n" in source else []
                yield Parts(batch.parts, lines) if len(lines) == len(batch.parts) else batch
        except LimitError as error:
            line = max(stream.line, self._records.line)
            raise LmheadError(f"Line {line:,} of {self.name} {error}.") from None

    def _of_table(self, first: bytes, rest: Iterator[bytes], progress: Progress) -> Iterator[Parts]:
        import pyarrow

        path = self._copy or path_of(self.name)
        try:
            with ExitStack() as stack:
                if (
                    path.is_file()
                    and os.pread(  # It is read in place, unless compressed.
                        (file := stack.enter_context(path.open("rb"))).fileno(), len(first), 0
                    )
                    == first
                ):
                    size = path.stat().st_size
                else:
                    file, size = stack.enter_context(TemporaryFile()), 0  # type: ignore[assignment]
                    file.writelines(chain([first], rest))
                    file.seek(0)
                for batch in _batches(file, first):
                    progress(f"Reading {self.name}", size and file.tell(), size)
                    for start in range(0, len(batch), _ROWS_AT_ONCE):
                        rows = batch.slice(start, _ROWS_AT_ONCE).to_pylist()
                        parts = self._records.parts(rows, self.lines + 1)
                        for part, self.lines in zip(*parts, strict=True):
                            if len(part) > MAX_RECORD_CHARACTERS:
                                raise LimitError(TOO_LONG)
                        self.lines = self._records.line
                        yield parts
        except LimitError as error:
            raise LmheadError(f"Row {self.lines or 1:,} of {self.name} {error}.") from None
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise LmheadError(
                f"{self.name} is cut off or damaged, and cannot be read as {self.format.title()} "
                f"after row {self.lines:,}. Copy it again."
            ) from error


def _batches(file: Any, first: bytes) -> Iterator[Any]:
    from pyarrow import ipc, parquet

    if first.startswith(_PARQUET):
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        if any(
            one.total_byte_size > 4 * MAX_RECORD_CHARACTERS * (one.num_rows or 1) for one in groups
        ):
            raise LimitError(TOO_LONG)
        batches = table.iter_batches(_ROWS_AT_ONCE, use_threads=False)
    elif first.startswith(_ARROW_FILE):
        reader = ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = ipc.open_stream(file)
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts a file's offsets, and a bad one would crash it.
        yield batch


def _format_of(name: str, start: str) -> Format:
    suffix = _JSON_SUFFIX.search(name)
    if suffix and suffix[1].lower() != "json":
        return "json" if _INDENTED.match(start) else "jsonl"
    if not (suffix or _STARTS_AS_JSON.match(start) or _LINES_OF_IDS.fullmatch(start)):
        return "text"
    return "jsonl" if not suffix and _FIRST_LINE_IS_WHOLE.match(start) else "json"


def as_utf8(text: str) -> bytes:
    """A bad byte, or half of a surrogate pair from JSON, becomes a question mark."""
    return text.encode(errors="replace")


def in_pieces(texts: Iterable[str], size: int) -> Iterator[str]:
    """The texts joined, and cut again into pieces of `size` characters."""
    held: list[str] = []
    count = 0
    for text in texts:
        held.append(text)
        if (count := count + len(text)) >= size:
            joined, whole = "".join(held), count - count % size
            yield from (joined[start : start + size] for start in range(0, whole, size))
            held, count = [joined[whole:]], count - whole
    if count:
        yield "".join(held)


def with_margins(pieces: Iterable[str], margin: int) -> Iterator[tuple[str, range]]:
    """Each piece between the ends of its neighbours, and where it lies."""
    rest = iter(pieces)
    before, piece = "", next(rest, "")
    while piece:
        after = next(rest, "")
        # Some tokenizers put a last token of spaces at the very end of the text.
        stop = len(before) + len(piece) + (not after)
        yield before + piece + after[:margin], range(len(before), stop)
        before, piece = piece[-margin:], after
