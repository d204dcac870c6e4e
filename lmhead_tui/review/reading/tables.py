"""Tables with a header: CSV with any common separator, and Markdown."""

import csv
import re
from collections.abc import Iterator

from lmhead_tui.review.cells import from_markdown, from_spreadsheet
from lmhead_tui.review.listing import BadRowError, Entry
from lmhead_tui.review.reading.records import FIELDS, NAMING_FIELDS, entry_from, field_named

SEPARATORS = ",;\t|"
_TITLE_LINES = 30
_MARKDOWN_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?)?\s*")
_Rows = Iterator[tuple[int, list[str]]]


def table_entries(text: str) -> list[Entry] | None:
    """None unless a line near the top names two columns or more, one of them for the token."""
    lines = text.split("\n")
    for top, line in enumerate(lines[:_TITLE_LINES]):
        if is_remark(line):
            continue
        if any(map(_MARKDOWN_RULE.fullmatch, lines[top + 1 : top + 2])):
            if _is_header(_markdown_cells(line)):
                return _entries(_markdown_rows(lines, top))
            continue
        for separator in SEPARATORS:
            if _is_header([cell.strip(' "') for cell in line.split(separator)]):
                return _entries(csv_rows(lines, separator, top))
    return None


def is_remark(line: str) -> bool:
    """A lone "#" is a token, and so is "#include"."""
    return bool(re.match(r'\s*"?#+ +\w', line))


def csv_rows(lines: list[str], separator: str, top: int = 0) -> _Rows:
    """Each row's cells, with the number of the line on which it starts."""
    reader = csv.reader((f"{line}\n" for line in lines[top:]), delimiter=separator, strict=True)
    number = top + 1
    try:
        for cells in reader:
            yield number, [from_spreadsheet(cell) for cell in cells]
            number = top + reader.line_num + 1
    except csv.Error:
        raise BadRowError(
            f"line {number}",
            'a quoted cell does not end where it should. Inside quotes, write a quote as ""',
        ) from None


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any(field_named(cell) in NAMING_FIELDS for cell in cells)


def _markdown_cells(line: str) -> list[str]:
    cells = re.findall(r"((?:\\.|[^\\|])*)\|", line.strip().removeprefix("|") + " |")
    return [from_markdown(cell) for cell in cells]


def _markdown_rows(lines: list[str], top: int) -> _Rows:
    for number, line in enumerate(lines[top:], top + 1):
        if "|" in line and not _MARKDOWN_RULE.fullmatch(line):
            yield number, _markdown_cells(line)


def _entries(rows: _Rows) -> list[Entry]:
    top, headings = next(rows)
    names = [field_named(heading) for heading in headings]
    for name in FIELDS:
        if names.count(name) > 1:
            raise BadRowError(f"line {top}", f"two columns give the {name}. Remove one")
    entries = []
    for number, cells in rows:
        place = f"line {number}"
        is_header = cells == headings  # Files that were joined repeat it.
        if is_header or not "".join(cells).strip() or (names[0] == "id" and is_remark(cells[0])):
            continue
        if "".join(cells[len(names) :]).strip():
            raise BadRowError(
                place, "it has more cells than the header. Quote a cell that holds a separator"
            )
        entries.append(entry_from(dict(zip(names, cells, strict=False)), place))
    return entries
