"""Plain lists: a token a line, or ids with any spaces, commas or line ends between them."""

import re
from itertools import dropwhile

from lmhead_tui.review.listing import BadRowError, Entry
from lmhead_tui.review.reading.records import NAMING_FIELDS, entry_from, field_named
from lmhead_tui.review.reading.tables import SEPARATORS, csv_rows, is_remark

_Line = tuple[int, str]
_IDS = re.compile(r"[\s,;]*(-?[0-9][-0-9.\s,;]*)(#.*)?")
_TITLE = re.compile(r"\S\s+\S|^sep=.$")


def list_entries(text: str, quoted: bool) -> list[Entry]:
    """`quoted` says that the lines are rows of CSV, as a spreadsheet saves a column."""
    lines = [
        (number, line)
        for number, line in (_cells(text) if quoted else enumerate(text.split("\n"), 1))
        if line.strip() and not is_remark(line)
    ]
    body = list(dropwhile(lambda line: _is_title(line[1]), lines))
    if body and (name := field_named(body[0][1].strip(' "'))) in NAMING_FIELDS:
        lines = body[1:]
    elif body and all(_IDS.fullmatch(line) for _, line in body):
        name, lines = "id", body
    else:
        name = "text"
        _refuse_numbers(lines)
    return [
        entry_from({name: cell}, f"line {number}")
        for number, line in lines
        for cell in (_ids_on(line, number) if name == "id" else [line])
    ]


def _is_title(line: str) -> bool:
    """Tokens seldom hold a space between two words."""
    return bool(_TITLE.search(line)) and not _is_heading(line) and not _IDS.fullmatch(line)


def _is_heading(line: str) -> bool:
    return field_named(line) in NAMING_FIELDS


def _cells(text: str) -> list[_Line]:
    lines = text.split("\n")
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    # In one column, any of the marks but a comma may be a token that needed no quotes.
    if not all(separator in line for line in lines if line.strip()):
        separator = ","
    cells = []
    for number, row in csv_rows(lines, separator):
        filled = [cell for cell in row if cell.strip()]
        if len(filled) > 1 and not all(map(_IDS.fullmatch, filled)):
            raise BadRowError(
                f"line {number}",
                "it has several cells, and no header names the columns. Add one, such as id,note",
            )
        cells.append((number, separator.join(filled)))
    return cells


def _ids_on(line: str, number: int) -> list[str]:
    ids = _IDS.fullmatch(line)
    if not ids:
        return [line.strip('"')]
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", ids[1].strip()):
        raise BadRowError(
            f"line {number}",
            "it could be one id or two. Remove the comma for one, or put a space after it for two",
        )
    return re.findall(r"[^\s,;]+", ids[1])


def _refuse_numbers(lines: list[_Line]) -> None:
    numbers = [number for number, line in lines if re.match(r"[0-9]+($|[\s,;])", line)]
    words = [number for number, line in lines if not _IDS.fullmatch(line)]
    if numbers and words:
        raise BadRowError(
            f"line {words[0]}",
            f"it is no id, though line {numbers[0]} starts with one. Mend it, or add a first line "
            "that names the columns: token for a list of tokens, or such as id,note for a table",
        )
