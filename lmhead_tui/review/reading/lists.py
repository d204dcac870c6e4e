"""Plain lists: a token a line, or ids with any spaces, commas or line ends between them."""

import re
from bisect import bisect
from itertools import dropwhile

from lmhead_tui.reading.tables import SEPARATORS, BadRowError, Row, csv_rows
from lmhead_tui.reading.typed import is_remark, without_bullet
from lmhead_tui.review.listing import ListedToken
from lmhead_tui.review.reading.records import NAMING_FIELDS, VERDICTS, entry_from, field_named
from lmhead_tui.wording import counted

_LISTS = {"id": "ids", "text": "tokens as written", "hash": "hashes", "bytes": "bytes in hex"}
_IDS = re.compile(r"[\s,;]*(-?[0-9][-0-9.\s,;]*)(#.*)?")
_QUOTED_IDS = re.compile(r"""(\s*+["'][0-9]++["'][\s,;]*+)++""")
_SECTION = re.compile(r"#+ +(\w+):?|(\w+):|\[(\w+)\]")
_ONE_ID_OR_TWO = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


def list_entries(lines: list[str], quoted: bool) -> tuple[list[ListedToken], list[str]]:
    """Return a plain list's entries, with sentences on how it was read.

    `quoted` lines are CSV, as a spreadsheet saves a column.
    """
    every = _csv_cells(lines) if quoted else enumerate(([line] for line in lines), 1)
    filled = [row for row in every if "".join(row[1]).strip()]
    sections = {row[0]: verdict for row in filled if (verdict := _section_verdict(row))}
    rows = [_unquoted(row) for row in filled if not (is_remark(row[1][0]) or row[0] in sections)]
    items = list(dropwhile(lambda row: without_bullet(row[1][0]) == row[1][0], rows))
    # "1. 100" is one id, but only where every line from the first such is marked alike.
    if bullets := bool(items) and all(without_bullet(cells[0]) != cells[0] for _, cells in items):
        rows = [(number, [without_bullet(cells[0]), *cells[1:]]) for number, cells in rows]
    body = list(dropwhile(lambda row: _is_title(" ".join(row[1])), rows))
    if body and (name := _heading(body[0])):
        rows = body[1:]
    elif body and all(map(_holds_ids, body)):
        name, rows = "id", body
    else:
        name = "text"
        _refuse_mixture(rows)
    starts, verdicts = [*sections], [None, *sections.values()]
    entries = [
        entry_from({name: cell, "verdict": verdicts[bisect(starts, row[0])]}, f"line {row[0]}")
        for row in rows
        for cell in (_ids_in(row, quoted) if name == "id" else _only_cell(row))
    ]
    said = [f"Read it as a list of {_LISTS[name]}{', without their bullets or numbers' * bullets}."]
    if sections:
        said.append(f"Took the verdicts from {counted(len(sections), 'heading')}.")
    if ignored := len(filled) - len(rows) - len(sections):
        said.append(f"Ignored {counted(ignored, 'line')} of titles, headings or comments.")
    return entries, said


def _section_verdict(row: Row) -> str | None:
    heading = _SECTION.fullmatch(" ".join(row[1]).strip().lower())
    return VERDICTS.get("".join(heading.groups(""))) if heading else None


def _unquoted(row: Row) -> Row:
    """Take the quotes off ids that were copied as strings. No token is a number in quotes."""
    number, cells = row
    is_ids = _QUOTED_IDS.fullmatch(cells[0])
    return (number, [re.sub("[\"']", "", cells[0]), *cells[1:]]) if is_ids else row


def _csv_cells(lines: list[str]) -> list[Row]:
    filled = [line for line in lines if line.strip()]
    shared = [mark for mark in SEPARATORS if all(mark in line for line in filled)]
    # One column has no separator, and where that would be a semicolon a comma gets no quotes.
    bare_commas = any(re.match('[^"]*,', line) and not _IDS.fullmatch(line) for line in filled)
    rows = csv_rows(lines, shared[0] if shared else "\0" if bare_commas else ",")
    return [(number, [cell for cell in cells if cell.strip()]) for number, cells in rows]


def _is_title(line: str) -> bool:
    """Tell whether a line is a title: two words or more, which a token seldom is.

    One word and a number is more likely a typing mistake.
    """
    words = [word for word in line.split() if re.search(r"[^\W\d]", word)]
    is_label = len(words) > 1 or re.fullmatch(r"\w+_\w+:", line)  # Or a key of YAML.
    return bool(is_label) and not _IDS.fullmatch(line) and field_named(line) not in NAMING_FIELDS


def _heading(row: Row) -> str | None:
    line = " ".join(row[1])
    name = field_named(line.strip('"').removesuffix(":"))
    is_token = name == "text" and line.startswith(" ")
    return name if name in NAMING_FIELDS and not is_token else None


def _holds_ids(row: Row) -> bool:
    return all(map(_IDS.fullmatch, row[1]))


def _ids_in(row: Row, quoted: bool) -> list[str]:
    number, cells = row
    if not _holds_ids(row):
        return _only_cell(row)
    cells = [cell.partition("#")[0].rstrip() for cell in cells]
    if _ONE_ID_OR_TWO.fullmatch(",".join(cells)) and not (quoted and len(cells) == 1):
        raise BadRowError(
            f"line {number}",
            "it could be one id or two. Remove the comma for one, or put a space after it for two",
        )
    return cells if quoted else re.findall(r"[^ \t,;]+", cells[0])


def _only_cell(row: Row) -> list[str]:
    number, cells = row
    if len(cells) > 1:
        raise BadRowError(
            f"line {number}",
            "it has several cells, and no header names the columns. Add one, such as id,note",
        )
    return cells


def _refuse_mixture(rows: list[Row]) -> None:
    numbers = [number for number, cells in rows if re.match(r"[0-9]+($|[\s,;])", cells[0])]
    words = [row[0] for row in rows if not _holds_ids(row)]
    if numbers and words:
        raise BadRowError(
            f"line {words[0]}",
            f"it is not an id, though line {numbers[0]} starts with one. Mend it, or add a header "
            "line: 'token' for a list of tokens, or column names such as 'id,note' for a table",
        )
