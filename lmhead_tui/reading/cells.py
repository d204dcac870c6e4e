"""Text that stays text in a spreadsheet's or a Markdown table's cell, and the way back."""

import html
import re

from lmhead_tui.vocabulary.literal import literal

# Where commas are decimal marks, a spreadsheet also starts a cell after a semicolon or a line end.
_FORMULA = r"(?<![^;\n])(?='*[\s\"]*[=+\-@＝＋－＠])"
_CONVERTED = r"\A(?='*\s*(?:[$(.]?\d[\d\s.,:/%)e+-]*|true\s*|false\s*)\Z)"
_AT_RISK = f"(?:{_FORMULA}|{_CONVERTED})"
_GUARD = re.compile(_AT_RISK, re.IGNORECASE)
_GUARDED = re.compile(f"{_AT_RISK}'", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]|~$@]|:(?=//)|(?<=www)\.")


def to_spreadsheet(text: str) -> str:
    """Put an apostrophe before what would be read as a formula, a number or a truth value."""
    return _GUARD.sub("'", "\n".join(map(literal, text.split("\n"))))


def from_spreadsheet(cell: str) -> str:
    """Take out the apostrophes that `to_spreadsheet` put in."""
    return _GUARDED.sub("", cell)


def to_markdown(text: str) -> str:
    """Escape text so that it stays plain text in a cell of a Markdown table."""
    return _MARKUP.sub(r"\\\g<0>", html.escape(literal(text), quote=False))


def from_markdown(cell: str) -> str:
    """Undo the Markdown and HTML escapes in a table's cell."""
    return html.unescape(re.sub(r"\\(\W|_)", r"\1", cell.strip()))
