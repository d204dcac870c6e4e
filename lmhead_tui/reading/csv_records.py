"""The records of a data set in CSV or TSV, with its quoting undone."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from lmhead_tui.process_wide import shared_setting
from lmhead_tui.reading.blocks import MAX_RECORD_CHARACTERS, TOO_LONG, LimitError, text_blocks
from lmhead_tui.reading.records import KNOWN_FIELDS, Records
from lmhead_tui.reading.tables import SEPARATORS, TITLE_LINES

_ROWS_AT_ONCE = 512
_COLUMN_NAMES = re.compile(r'[\w"]*+(?:[,;\t][\w"]*+)*+\n')


def csv_records(pieces: Iterable[str]) -> Iterator[Records]:
    """Yield each row as a record.

    A row near the top that names a known field, such as `text`, is the header. Any other row may
    be data, so a file without such a header is read cell by cell.
    """
    lines = (line for block, _ in text_blocks(pieces) for line in io.StringIO(block))
    opening = list(islice(lines, TITLE_LINES))
    rows = _rows(chain(opening, lines), max(SEPARATORS, key=lambda one: _fit(opening, one)))
    header: list[str] = []
    while True:
        with _long_cells():
            batch = list(islice(rows, _ROWS_AT_ONCE))
        if not batch:
            return
        values: list[object] = []
        for line, cells in batch:
            if not header and line <= TITLE_LINES and not KNOWN_FIELDS.isdisjoint(_names(cells)):
                header = _names(cells)
                # What stands above the header is a title: it is text, but no example.
                values = [*({"title": one} for one in values), None]
            else:
                values.append(_record(header, cells))
        yield Records(values, [line for line, _ in batch])


def starts_with_header(text: str) -> bool:
    """Say whether a text's first line is nothing but column names, one of them a known field."""
    first = _COLUMN_NAMES.match(text)
    return bool(first and not KNOWN_FIELDS.isdisjoint(re.findall(r"\w+", first[0].lower())))


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _record(header: list[str], cells: list[str]) -> object:
    if not header or not "".join(cells).strip():
        return [cell for cell in cells if cell.strip()]
    if len(header) == 1:  # People do not quote the commas of a table's only column.
        cells = [",".join(cells)]
    if _names(cells[:1]) == header[:1] and _names(cells) == header:  # Two files were joined.
        return None
    record: dict[str, str] = {}
    for place, cell in enumerate(cells):
        name = header[place] if place < len(header) else ""
        record[name if name and name not in record else f"column {place + 1}"] = cell
    return record


def _fit(opening: list[str], separator: str) -> tuple[bool, int]:
    """Say how well a separator fits: whether it gives a header, and how many rows match it."""
    with _long_cells():
        rows = [cells for _, cells in _rows(opening, separator)]
    headers = [cells for cells in rows if not KNOWN_FIELDS.isdisjoint(_names(cells))]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return bool(headers), widths[len(headers[0])] if headers else max(widths.values(), default=0)


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, after the line on which it starts."""
    reader, line = csv.reader(lines, delimiter=separator), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise LimitError(TOO_LONG, line) from None


@shared_setting
def _long_cells() -> Iterator[None]:
    """A cell may hold a whole document, which is longer than the csv module allows by default."""
    before = csv.field_size_limit(MAX_RECORD_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)
