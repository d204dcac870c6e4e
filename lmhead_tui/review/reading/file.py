"""From a path to a listing."""

import os
import re
from pathlib import Path

from lmhead_tui.errors import LmheadError
from lmhead_tui.review.listing import BadRowError, Listing
from lmhead_tui.review.reading.json_forms import json_listing
from lmhead_tui.review.reading.lists import list_entries
from lmhead_tui.review.reading.tables import table_entries

MAX_CHARACTERS = 2**28
"""A JSON export of a whole large vocabulary fits."""

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A list of tokens may open with a bracket too.
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*"\w+"\s*:|\[\s*\]\s*\Z|\[\s*(\d|\{\s*"|".*"\s*[,\]]))')
_CONFLICT = re.compile(r"^<{7} \S", re.MULTILINE)


def read_listing(path: Path) -> Listing:
    text, suffix = _unwrapped(_text_of(path)), path.suffix.lower()
    if not text.strip():
        raise LmheadError(f"{path} is empty. Check the command or the program that wrote it.")
    try:
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            raise BadRowError(f"line {line}", "a merge conflict starts here. Resolve it first")
        if suffix in _JSON_SUFFIXES or _LOOKS_LIKE_JSON.match(text):
            return json_listing(text, str(path))
        entries = table_entries(text)
        if entries is None:
            entries = list_entries(text, quoted=suffix in (".csv", ".tsv"))
        return Listing(str(path), entries)
    except BadRowError as error:
        raise error.within(str(path)) from None


def _unwrapped(text: str) -> str:
    """Without Excel's line for the separator, or a code fence. Lines keep their numbers."""
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return "".join(fenced.groups()) if fenced else re.sub(r"\Asep=.(?=\n)", "", text)


def _text_of(path: Path) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:  # noqa: PTH111, PTH123
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise LmheadError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LmheadError(
            f"{path} is not UTF-8 text. In a spreadsheet, save it as CSV UTF-8, and in an editor, "
            "as UTF-8."
        )
    if len(text) > MAX_CHARACTERS:
        raise LmheadError(f"{path} is over {MAX_CHARACTERS:,} characters long. Split it.")
    return text
