"""Flagged tokens as CSV, JSON, JSON Lines and Markdown. All four are safe to print."""

import csv
import io
import json
from collections.abc import Sequence

from lmhead_tui.export.rows import ExportedToken
from lmhead_tui.export.source import Source
from lmhead_tui.reading.cells import to_markdown, to_spreadsheet
from lmhead_tui.vocabulary.literal import literal, token_or_blur
from lmhead_tui.wording import counted

_FORMAT_VERSION = 1
"""Tables have only gained columns since format 1, so an older lmhead still reads them."""
# A new column goes last, since a user's script may read the others by position.
_CSV_COLUMNS = (
    *("id", "text", "kind", "sensitive", "gloss", "verdict", "category", "note", "root_cause"),
    *("wps", "glitch_candidate", "glitch_likely", "repeat_probability"),
    *("bulk", "hidden", "reviewer", "decided_at", "variant_of", "hash", "bytes"),
    *("model", "revision", "head_hash", "vocabulary_hash", "tool", "format_version"),
    *("tier", "standing"),
)
_MARKDOWN_COLUMNS = (
    *("id", "text", "kind", "sensitive", "category", "note", "root_cause", "variant_of", "hash"),
    "tier",
)


def as_json(rows: Sequence[ExportedToken], source: Source) -> str:
    return json.dumps(_about(source) | {"tokens": [*map(vars, rows)]}, indent=2) + "\n"


def as_json_lines(rows: Sequence[ExportedToken], source: Source) -> str:
    return "".join(json.dumps(vars(row) | _about(source)) + "\n" for row in rows)


def as_csv(rows: Sequence[ExportedToken], source: Source) -> str:
    """The source is repeated on each row, so that the header comes first and rows can be sorted."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for row in rows:
        spelling = {"text": row.text and literal(row.text), "bytes": row.bytes and f"0x{row.bytes}"}
        fields = vars(row) | spelling | _about(source)
        writer.writerow(_csv_cell(fields[column]) for column in _CSV_COLUMNS)
    return table.getvalue()


def as_markdown(rows: Sequence[ExportedToken], source: Source) -> str:
    lines = [f"# {counted(len(rows), 'flagged token')}", "", f"{to_markdown(str(source))}.", ""]
    table = [_MARKDOWN_COLUMNS, ["---"] * len(_MARKDOWN_COLUMNS), *map(_markdown_cells, rows)]
    return "\n".join([*lines, *(f"| {' | '.join(cells)} |" for cells in table), ""])


def _about(source: Source) -> dict[str, object]:
    return vars(source) | {"format_version": _FORMAT_VERSION}


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return to_spreadsheet(value) if isinstance(value, str) else value


def _markdown_cells(row: ExportedToken) -> list[str]:
    fields = vars(row) | {"text": token_or_blur(row.text)}
    values = [fields[column] for column in _MARKDOWN_COLUMNS]
    return ["" if value is None else to_markdown(str(value)) for value in values]
