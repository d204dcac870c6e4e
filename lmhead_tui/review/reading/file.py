"""From a path to a listing."""

from dataclasses import replace
from pathlib import Path

from lmhead_tui.errors import LmheadError
from lmhead_tui.reading.tables import (
    BadRowError,
    Document,
    check_width,
    find_table,
    read_document,
)
from lmhead_tui.reading.typed import is_remark
from lmhead_tui.review.listing import Listing
from lmhead_tui.review.reading.columns import entries_of
from lmhead_tui.review.reading.json_forms import json_listing
from lmhead_tui.review.reading.lists import list_entries
from lmhead_tui.review.reading.records import FIELDS, NAMING_FIELDS, field_named
from lmhead_tui.wording import counted

MAX_CHARACTERS = 2**28
"""The size limit of a file. A JSON export of a whole large vocabulary fits."""


def read_listing(path: Path) -> Listing:
    """Read a file of tokens in any supported form. The path - is standard input."""
    try:
        document = read_document(path, MAX_CHARACTERS)
        if not document.text.strip():
            raise LmheadError(f"{path} is empty. Check the command or the program that wrote it.")
        if document.is_json:
            return json_listing(document.text, str(path))
        read = _table_or_list(document, str(path))
    except BadRowError as error:
        raise error.within(str(path)) from None
    if not document.unread_sheets:
        return read
    sheets = f"Ignored {counted(document.unread_sheets, 'other sheet')} of the workbook."
    return replace(read, how_read=[*read.how_read, sheets])


def _table_or_list(document: Document, name: str) -> Listing:
    lines = document.text.split("\n")
    table = find_table(
        lines,
        lambda heading: field if (field := field_named(heading)) in FIELDS else None,
        NAMING_FIELDS,
        keeps_spaces=lambda fields: fields & {*NAMING_FIELDS} == {"text"},
        is_workbook=document.is_workbook,
    )
    if table is None:
        entries, said = list_entries(lines, quoted=document.is_csv)
        return Listing(name, entries, how_read=said)
    starts_with_id = field_named(table.headings[0]) == "id"
    rows = [row for row in table.rows if not (starts_with_id and is_remark(row[1][0]))]
    for row in rows:
        check_width(row, len(table.headings))
    records = [(f"line {n}", dict(zip(table.headings, cells, strict=False))) for n, cells in rows]
    entries, said = entries_of(records, f"line {table.line}")
    return Listing(name, entries, how_read=[f"Read it as {table.layout}.", *said])
