"""The one reader of texts and data sets. It streams, so a file's length costs no memory."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.binary import BinaryFormat, array_ids, binary_format, seekable, table_rows
from lmhead_tui.reading.blocks import MAX_RECORD_CHARACTERS, TOO_LONG, LimitError
from lmhead_tui.reading.csv_records import csv_records, starts_with_header
from lmhead_tui.reading.files import BAD_BYTES, STANDARD_INPUT, blocks_of, decoded, path_of
from lmhead_tui.reading.json_records import document_records, line_records
from lmhead_tui.reading.records import Part, Parts, RecordReader, Records, Render
from lmhead_tui.wording import counted

Format = Literal["text", "jsonl", "json", "csv", "ids"] | BinaryFormat

_CORE = 1 << 14
_MARGIN = 512
_LFS_POINTER = b"version https://git-lfs"
_ARCHIVE = re.compile(rb"PK\x03\x04|.{257}ustar[ \0]", re.DOTALL)
_BINARY_SUFFIXES = (".parquet", ".arrow", ".feather", ".npy")
_ONLY_IDS = re.compile(r"(?:[ \t\n,]*+[0-9]{1,9}+(?![0-9]))*+[ \t\n,]*+")
_IDS_IN_TEXT = re.compile(r"\[(?: *[0-9]{1,9},? ){3}")
_SUFFIX = re.compile(r"\.(json|jsonl|ndjson|csv|tsv)(\.(gz|bz2|xz|zst|zstd))?$", re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*[\d{]|"[^\n]*"\s*[,\]]))')
_LINES_OF_IDS = re.compile(r"(\s*\[[\d, ]+\]\n)*\s*\[[\d, ]+\]?\s*")
_FIRST_LINE_IS_WHOLE = re.compile(r"\s*(\{[^\n]*\}|\[[^\n]*\])[ \t]*(\n\s*[^\s,\]]|\n?\Z)")
_INDENTED = re.compile(r"\s*[\[{]\s*\n")


class NotTextError(LmheadError):
    """A file is not of a kind that is read. Among others in a folder, it is skipped."""

    def __init__(self, name: str, fault: str, remedy: str) -> None:
        super().__init__(f"{name} {fault}. {remedy}")
        self.warning = f"{name} {fault}, and was skipped."


class Passage(NamedTuple):
    """A stretch of text, with a margin from its neighbours so that its tokens come out whole."""

    text: str
    core: range
    """The part of `text` that is not margin. A token that starts in it belongs to this passage."""
    line: int
    """The line on which the core starts, from 1. In Parquet and Arrow it is the row."""
    in_one_line: bool
    """Whether this is a record's string, whose line breaks are not the file's."""


@dataclass
class BadLines:
    count: int = 0
    first: int | None = None
    last: int = 0

    def add(self, line: int) -> None:
        """Count a line, unless it was counted already."""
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
        self.name, self._copy, self._main_text = name, copy, main_text
        self.format: Format = "text"
        self.lines = self.characters = self.token_ids = 0
        self.unparsed, self.undecoded = BadLines(), BadLines()
        self._records = RecordReader(render, main_text)
        self._may_hold_ids = False
        self.is_empty = False
        """Whether the reading found nothing but white space."""

    def place(self, line: int) -> str:
        """Return a place as in "line 3 of train.jsonl". Plain text is not read by lines."""
        return f"{self._unit} {line:,} of {self.name}" if line else self.name

    @property
    def _unit(self) -> str:
        return "row" if self.format in get_args(BinaryFormat) else "line"

    def how_read(self) -> list[str]:
        """Say how the file was understood, where that is not plain."""
        if self.format in ("ids", "npy"):
            return ["Its numbers were read as token ids."]
        return self._records.how_read()

    def warnings(self) -> list[str]:
        """Say what was skipped or read in part."""
        fate = "read as plain text" if self.characters else "left out"
        said = [
            f"has {counted(bad.count, 'line')} {fault}. The first is line {bad.first}."
            for bad, fault in (
                (self.unparsed, f"of invalid JSON, {fate}"),
                (self.undecoded, "with bytes that are not UTF-8, read as question marks"),
            )
            if bad.count
        ]
        said += self._records.warnings()
        if self._may_hold_ids:
            said.append(
                "was read as plain text, and has lists of numbers. If they are token ids, save "
                "them as JSON Lines or Parquet, under input_ids."
            )
        if self.is_empty:
            said.append("holds no text and no token ids.")
        return [f"{self.name} {one}" for one in said]

    def passages(self, progress: Progress = silent) -> Iterator[Passage | Parts]:
        """Yield plain text and long strings as passages, and all else as it is."""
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
        """Yield strings and token ids. A string may hold lone surrogates: see `as_utf8`."""
        self.is_empty = True
        for batch in self.batches(progress):
            if isinstance(batch, Records):
                batch = self._parts_of(batch)
            has_ids = list in {*map(type, batch.parts)}
            ids = sum(len(part) for part in batch.parts if type(part) is list) if has_ids else 0
            self.token_ids += ids
            self.characters += sum(map(len, batch.parts)) - ids
            if self.is_empty:
                self.is_empty = not ids and not any(str(one).strip() for one in batch.parts if one)
            yield batch

    def batches(self, progress: Progress = silent) -> Iterator[Records | Parts]:
        """Yield the records as they are stored. Plain text and bare ids come in pieces."""
        blocks = blocks_of(self.name, progress, self._copy)
        first = next(blocks, b"")
        with self._naming_limits():
            if found := binary_format(first):
                self.format = found
                yield from self._of_binary(first, blocks, progress)
            else:
                _refuse_other_content(self.name, first)
                yield from self._of_text(self._checked(decoded(chain([first], blocks))))

    @contextmanager
    def _naming_limits(self) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            place = self.place(error.line or 1)
            raise LmheadError(f"{place[0].upper()}{place[1:]} {error}.") from None

    def _parts_of(self, records: Records) -> Parts:
        with self._naming_limits():
            batch = self._records.parts(records)
            if max(map(len, batch.parts), default=0) > MAX_RECORD_CHARACTERS:
                raise LimitError(TOO_LONG, max(zip(map(len, batch.parts), batch.lines))[1])  # noqa: B905
        if len(records.string_lines) == len(batch.parts):
            return Parts(batch.parts, [*records.string_lines])
        return batch

    def _of_text(self, pieces: Iterator[str]) -> Iterator[Records | Parts]:
        start = next(pieces, "")
        self.format = _format_of(self.name, start)
        pieces = chain([start], pieces) if start else pieces
        if self.format == "ids" and self._main_text:  # Bare numbers may be meant as a text.
            self.format, self._may_hold_ids = "text", True
        match self.format:
            case "ids":
                return _ids_in(pieces)
            case "csv":
                return csv_records(pieces)
            case "jsonl":
                return line_records(pieces, self.unparsed.add)
            case "json":
                return document_records(pieces, self.unparsed.add)
        self._may_hold_ids |= len(_IDS_IN_TEXT.findall(start)) > start.count("\n") // 4
        return (Parts([piece], [0]) for piece in pieces)

    def _checked(self, pieces: Iterable[str]) -> Iterator[str]:
        """Pass the pieces on, counting their lines and noting those with bad bytes."""
        line = 1
        for piece in pieces:
            if not self.lines and piece.count(BAD_BYTES) + piece.count("\0") > 4 + len(piece) / 10:
                raise NotTextError(
                    self.name,
                    "is not UTF-8 text, Parquet or Arrow",
                    "Save it as one of those or, if it holds raw token ids, with numpy.save.",
                )
            if BAD_BYTES in piece:
                for number, text in enumerate(piece.split("\n"), line):
                    if BAD_BYTES in text:
                        self.undecoded.add(number)
            line += piece.count("\n")
            self.lines = line - piece.endswith("\n")
            yield piece

    def _of_binary(
        self, first: bytes, rest: Iterator[bytes], progress: Progress
    ) -> Iterator[Records | Parts]:
        try:
            with seekable(self._copy or path_of(self.name), first, rest) as file:
                size = os.fstat(file.fileno()).st_size
                for batch in array_ids(file) if self.format == "npy" else table_rows(file, first):
                    progress(f"Reading {self.name}", file.tell(), size)
                    self.lines = batch.lines[-1]
                    yield batch
        except ValueError as error:
            raise LmheadError(
                f"{self.name} is cut off or damaged, and cannot be read as {self.format.title()} "
                f"after row {self.lines:,}. Copy it again."
            ) from error


def _refuse_other_content(name: str, opening: bytes) -> None:
    """Raise for a git-lfs pointer or an archive, which would pass for text with no findings."""
    if opening.startswith(_LFS_POINTER):
        raise LmheadError(
            f"{name} is a git-lfs pointer, not the data itself. Run `git lfs pull` in its folder."
        )
    if _ARCHIVE.match(opening):
        raise NotTextError(name, "is a zip or tar archive", "Unpack it, and name its folder.")
    if name.lower().endswith(_BINARY_SUFFIXES):
        raise LmheadError(f"{name} is damaged, or is not of the format in its name. Copy it again.")


def _ids_in(pieces: Iterable[str]) -> Iterator[Parts]:
    """Yield each line of numbers as ids, and any other line as text."""
    line, held = 1, ""
    for piece in chain(pieces, " "):
        text = held + piece
        cut = max(len(text.rstrip("0123456789")), len(text) - 10)  # A number may go on.
        rows, held = text[:cut].split("\n"), text[cut:]
        parts: list[Part] = [
            [*map(int, row.replace(",", " ").split())] if _ONLY_IDS.fullmatch(row) else row
            for row in rows
        ]
        yield Parts(parts, [*range(line, line + len(rows))])
        line += len(rows) - 1


def _format_of(name: str, start: str) -> Format:
    suffix = found[1].lower() if (found := _SUFFIX.search(name)) else ""
    if suffix in ("jsonl", "ndjson"):
        return "json" if _INDENTED.match(start) else "jsonl"
    if suffix != "json":
        if _ONLY_IDS.fullmatch(start) and start.strip(" \t\n,"):
            return "ids"
        if not (_STARTS_AS_JSON.match(start) or _LINES_OF_IDS.fullmatch(start)):
            is_piped_table = name == STANDARD_INPUT and starts_with_header(start)
            return "csv" if suffix or is_piped_table else "text"
    return "jsonl" if suffix != "json" and _FIRST_LINE_IS_WHOLE.match(start) else "json"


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
