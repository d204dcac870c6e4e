"""The one reader of tables and lists: CSV with any common separator, Markdown, Excel and JSON.

No message quotes a file, since any cell of it may be a sensitive word.
"""

import ast
import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import no_warnings
from lmhead_tui.reading.blocks import MAX_DEPTH, TOO_DEEP
from lmhead_tui.reading.cells import from_markdown, from_spreadsheet
from lmhead_tui.reading.files import BAD_BYTES, blocks_of, decoded
from lmhead_tui.reading.typed import is_remark
from lmhead_tui.wording import counted

SEPARATORS = ",;\t|"
TITLE_LINES = 30
"""How far down a table's header may be."""
MAX_WORKBOOK_BYTES = 1 << 26
"""The most that a workbook may unpack to. A sheet of a million cells fits."""

_LONGEST_PYTHON = 1 << 20
_ZIP = b"PK\x03\x04"
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_MARKDOWN_RULE = re.compile(r"[\s|:]*+-[-\s:]*+\|[-\s|:]*+")
# A list of tokens may open with a bracket too.
_STARTS_AS_JSON = re.compile(
    r'\s*(\{\s*"[\w -]+"\s*:|\[\s*\]\s*\Z|\[\s*(\d|\[\s*([\d\[]|"\w)|\{\s*"|".*"\s*[,\]]))'
)
_CONFLICT = re.compile(r"^<{7} \S", re.MULTILINE)
_SPACE = re.compile(r"\s*")

Row = tuple[int, list[str]]
"""The number of the line on which it starts, and its cells."""


class BadRowError(Exception):
    """A fault at a place, such as "line 4". It never quotes a cell, which may be sensitive."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{place}: {fault}")

    def within(self, name: str) -> LmheadError:
        """Return the error to show, which also names the file."""
        return LmheadError(f"Cannot use {name}, {self}. Nothing was changed.")


@dataclass(frozen=True)
class Document:
    text: str
    """A workbook's sheet is turned into CSV."""
    is_json: bool
    is_csv: bool
    """Whether the file's name says CSV or TSV. Then even a single column has quotes."""
    is_workbook: bool = False
    unread_sheets: int = 0


@dataclass(frozen=True)
class Table:
    layout: str
    """The kind of table, in words for the user."""
    line: int
    headings: list[str]
    rows: list[Row]


def read_document(path: Path, most_characters: int) -> Document:
    """Read a file as text, or a workbook as CSV. A merge conflict raises BadRowError."""
    blocks = blocks_of(str(path))
    first = next(blocks, b"")
    blocks, suffixes = chain([first], blocks), {suffix.lower() for suffix in path.suffixes[-2:]}
    if first.startswith(_ZIP):
        packed = b"".join(_up_to(MAX_WORKBOOK_BYTES, blocks, path, "bytes"))
        text, unread = _sheet_as_csv(packed, path, most_characters)
        return Document(text, False, True, True, unread)
    text = "".join(_up_to(most_characters, decoded(blocks), path, "characters"))
    if BAD_BYTES in text or "\0" in text:
        raise LmheadError(
            f"{path} is not UTF-8 text. In a spreadsheet, save it as CSV UTF-8 or .xlsx, and in an "
            "editor, as UTF-8."
        )
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise BadRowError(f"line {line}", "a merge conflict starts here. Resolve it first")
    # Without a code fence, or Excel's line for the separator. Lines keep their numbers.
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    text = "".join(fenced.groups()) if fenced else re.sub(r"\Asep=.(?=\n)", "", text)
    if converted := _python_as_json(text):
        return Document(converted, True, False)
    is_json = suffixes & {".json", ".jsonl", ".ndjson"} or _STARTS_AS_JSON.match(text)
    return Document(text, bool(is_json), bool(suffixes & {".csv", ".tsv"}))


def _python_as_json(text: str) -> str | None:
    """Convert a list or dict as Python prints it, which is often pasted in place of JSON."""
    if len(text) > _LONGEST_PYTHON or not text.lstrip().startswith(("[", "(", "{")):
        return None
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return None
    faults = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)
    with suppress(*faults), no_warnings():
        value = ast.literal_eval(text.strip())
        if value and isinstance(value, list | tuple | set | dict):
            return json.dumps(sorted(value) if isinstance(value, set) else value)
    return None


def _up_to(most: int, pieces: Iterable[Any], path: Path, unit: str) -> Iterator[Any]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > most:
            raise LmheadError(f"{path} is over {most:,} {unit} long. Split it.")
        yield piece


def _sheet_as_csv(packed: bytes, path: Path, most_characters: int) -> tuple[str, int]:
    """The first visible sheet that holds anything, and how many others do."""
    from openpyxl import load_workbook

    def rows(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # The size that a file states may be wrong, or huge.
        return map(list, sheet.iter_rows(values_only=True))

    def as_line(row: list[Any]) -> str:
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(row)
        return line.getvalue()

    try:
        unpacked = sum(one.file_size for one in zipfile.ZipFile(io.BytesIO(packed)).infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise LmheadError(
                f"{path} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
        with no_warnings():  # They are about styles and drawings.
            sheets = load_workbook(io.BytesIO(packed), read_only=True, data_only=True).worksheets
            filled = [one for one in sheets if any(c is not None for r in rows(one) for c in r)]
            filled.sort(key=lambda sheet: sheet.sheet_state != "visible")
            lines = map(as_line, rows(filled[0]) if filled else ())
            return "".join(_up_to(most_characters, lines, path, "characters")), len(filled[1:])
    except LmheadError:
        raise
    except Exception as error:  # The library lets those of zip, XML and its own checks through.
        raise LmheadError(
            f"{path} is damaged, or is no Excel workbook. Save it as .xlsx or as CSV UTF-8."
        ) from error


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield the value of a JSON file, or each one of JSON Lines, after its first line's number."""
    decoder, number, start, end = json.JSONDecoder(), 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        number += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise BadRowError(f"line {error.lineno}", f"it is not JSON ({error.msg})") from None
        except RecursionError:
            raise BadRowError(f"line {number}", f"it {TOO_DEEP}") from None
        except ValueError:
            raise BadRowError(f"line {number}", "it has a number of thousands of digits") from None
        level = [value]
        for _ in range(MAX_DEPTH + 1):
            level = [one for one in level if isinstance(one, list | dict)]
            if not level:
                break
            level = [*chain.from_iterable(o.values() if type(o) is dict else o for o in level)]
        else:
            raise BadRowError(f"line {number}", f"it {TOO_DEEP}")
        yield number, value


def find_table(
    lines: Sequence[str],
    field_named: Callable[[str], str | None],
    keys: Collection[str],
    keeps_spaces: Callable[[set[str]], bool] = lambda fields: False,
    is_workbook: bool = False,
) -> Table | None:
    """Find the table whose header, near the top, names two columns or more, one among `keys`.

    `field_named` gives None for an unknown heading. `keeps_spaces` says of a header's fields
    whether a space that starts a cell belongs to it.
    """

    def fields(cells: list[str]) -> set[str]:
        return {name for cell in cells if (name := field_named(cell.strip(' "*`')))}

    headers = [
        (top, separator, cells)
        for top, line in enumerate(lines[:TITLE_LINES])
        for separator in SEPARATORS
        if len(cells := line.split(separator)) > 1
        and not is_remark(line)
        and not fields(cells).isdisjoint(keys)
    ]
    if not headers:
        return None
    # A title such as "Tokens,,," looks like a header too, but it names fewer columns.
    top, separator, cells = max(headers, key=lambda one: (len(fields(one[2])), any(one[2][1:])))
    if separator == "|" and any(map(_MARKDOWN_RULE.fullmatch, lines[top + 1 : top + 2])):
        layout, rows = "a Markdown table", _markdown_rows(lines, top)
    else:
        padded, kept = all(cell.startswith(" ") for cell in cells[1:]), keeps_spaces(fields(cells))
        if padded and kept and fields(cells[:1]).isdisjoint(keys):
            raise BadRowError(
                f"line {top + 1}",
                "a space after each separator looks like a token's own leading space. "
                "Remove those spaces",
            )
        layout = f"a table separated by {_SEPARATOR_NAMES[separator]}"
        layout = "an Excel sheet" if is_workbook else layout
        rows = csv_rows(lines, separator, top, padded and not kept)
    _, header = next(rows)
    headings = [heading.strip(" *`") for heading in header]
    names = [*filter(None, map(field_named, headings))]
    for name in dict.fromkeys(names):
        if names.count(name) > 1:
            raise BadRowError(f"line {top + 1}", f"two columns give the {name}. Remove one")
    # Files that were joined repeat their header.
    body = [row for row in rows if row[1] != header and "".join(row[1]).strip()]
    if above := sum(bool(line.strip(SEPARATORS + ' "')) for line in lines[:top]):
        layout += f", ignoring {counted(above, 'line')} above its header"
    return Table(layout, top + 1, headings, body)


def check_width(row: Row, width: int) -> None:
    """Raise if a row has filled cells beyond the table's columns."""
    if "".join(row[1][width:]).strip():
        raise BadRowError(
            f"line {row[0]}", "it has more cells than columns. Quote a cell that holds a separator"
        )


def csv_rows(
    lines: Sequence[str], separator: str, top: int = 0, padded: bool = False
) -> Iterator[Row]:
    """Yield the CSV rows from line `top` on. `padded` drops the spaces after each separator."""
    ended = (f"{line}\n" for line in lines[top:])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=padded, strict=True)
    number = top + 1
    try:
        for cells in reader:
            yield number, [from_spreadsheet(cell) for cell in cells]
            number = top + reader.line_num + 1
    except csv.Error as error:
        raise BadRowError(
            f"line {number}",
            f"a cell is over {csv.field_size_limit():,} characters long. Shorten it"
            if "limit" in str(error)
            else 'a quoted cell does not end where it should. Inside quotes, write a quote as ""',
        ) from None


def _markdown_rows(lines: Sequence[str], top: int) -> Iterator[Row]:
    for number, line in enumerate(lines[top:], top + 1):
        if "|" in line and not _MARKDOWN_RULE.fullmatch(line):
            cells = re.findall(r"((?:\\.|[^\\|])*+)\|", line.strip().removeprefix("|") + " |")
            yield number, [from_markdown(cell) for cell in cells]
