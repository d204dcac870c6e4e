"""Tables with a header: CSV with any common separator, and Markdown."""

import csv
import re
from collections.abc import Iterator

from lmhead_tui.reading.cells import from_markdown, from_spreadsheet
from lmhead_tui.review.listing import BadRowError, ListedToken
from lmhead_tui.review.reading.records import FIELDS, NAMING_FIELDS, entry_from, field_named

SEPARATORS = ",;\t|"
_TITLE_LINES = 30
_MARKDOWN_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?)?\s*")
_Rows = Iterator[tuple[int, list[str]]]


def table_entries(text: str) -> list[ListedToken] | None:
    """None unless a line near the top names two columns or more, one of them for the token."""
    lines = text.split("\n")
    headers = [
        (top, separator, cells)
        for top, line in enumerate(lines[:_TITLE_LINES])
        for separator in SEPARATORS
        if len(cells := line.split(separator)) > 1
        and not is_remark(line)
        and _known(cells) & {*NAMING_FIELDS}
    ]
    if not headers:
        return None
    # A title such as "Tokens,,," looks like a header too, but it names fewer columns.
    top, separator, cells = max(headers, key=lambda one: (len(_known(one[2])), any(one[2][1:])))
    if separator == "|" and any(map(_MARKDOWN_RULE.fullmatch, lines[top + 1 : top + 2])):
        return _entries(_markdown_rows(lines, top))
    padded = all(cell.startswith(" ") for cell in cells[1:])
    by_text = _known(cells) & {*NAMING_FIELDS} == {"text"}
    if padded and by_text and "text" not in _known(cells[:1]):
        raise BadRowError(
            f"line {top + 1}",
            "with a space after each separator, a token's own leading space cannot be told. "
            "Remove those spaces",
        )
    return _entries(csv_rows(lines, separator, top, padded and not by_text))


def is_remark(line: str) -> bool:
    """A lone "#" is a token, and so is "#include"."""
    return bool(re.match(r'\s*"?#+ +\w', line))


def csv_rows(lines: list[str], separator: str, top: int = 0, padded: bool = False) -> _Rows:
    """Each row's cells, with the number of the line on which it starts."""
    ended = (f"{line}\n" for line in lines[top:])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=padded, strict=True)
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


def _known(cells: list[str]) -> set[str]:
    return {field_named(cell.strip(' "')) for cell in cells} & FIELDS.keys()


def _markdown_cells(line: str) -> list[str]:
    cells = re.findall(r"((?:\\.|[^\\|])*)\|", line.strip().removeprefix("|") + " |")
    return [from_markdown(cell) for cell in cells]


def _markdown_rows(lines: list[str], top: int) -> _Rows:
    for number, line in enumerate(lines[top:], top + 1):
        if "|" in line and not _MARKDOWN_RULE.fullmatch(line):
            yield number, _markdown_cells(line)


def _entries(rows: _Rows) -> list[ListedToken]:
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
