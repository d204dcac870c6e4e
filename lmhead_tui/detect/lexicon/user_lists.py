"""Read a user's list: a term a line, or a table of terms, categories and glosses."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.detect.lexicon.entries import CATEGORIES, Hit, Term
from lmhead_tui.detect.lexicon.folding import fold
from lmhead_tui.detect.lexicon.notation import make_term
from lmhead_tui.errors import LmheadError

ALLOW = "allow"
DEFAULT_CATEGORY = "profanity"
DEFAULT_GLOSS = "on your list"
DEFAULT_LANGUAGE = "custom"
MAX_CHARACTERS = 2**21
MAX_LINE_LENGTH = 2000
MAX_TERM_LENGTH = 200

_SEPARATORS = "\t,;|"
_COLUMNS = {
    **dict.fromkeys(["term", "terms", "word", "words", "token", "phrase", "text"], "term"),
    **dict.fromkeys(["category", "categories", "type"], "category"),
    **dict.fromkeys(["gloss", "meaning", "description"], "gloss"),
    **dict.fromkeys(["language", "lang"], "language"),
}
_UNNAMED_COLUMNS = ["term", "category", "gloss"]
_CATEGORY_SPELLINGS = {
    **{category.replace("-", ""): category for category in CATEGORIES},
    "drug": "drugs",
    **dict.fromkeys([ALLOW, "allowed", "allowlist", "whitelist"], ALLOW),
}
_COMMENT = re.compile(r'^\W*?#.*|^```.*|\s#\s[^"]*$')
_HEADING = re.compile(r"\[(.*)\]")


@dataclass(frozen=True)
class UserList:
    path: Path
    text: str
    default: str  # The category of a term that has none, or ALLOW.
    terms: tuple[Term, ...]


def read_user_list(path: Path) -> UserList:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise LmheadError(
            f"Cannot read the word list {path}: {error.strerror}. Name a text or CSV file."
        ) from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LmheadError(f"The word list {path} is not UTF-8 text. Save it as UTF-8 text or CSV.")
    if len(text) > MAX_CHARACTERS:
        raise LmheadError(f"The word list {path} is over {MAX_CHARACTERS:,} characters. Split it.")
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise LmheadError(
                f"Line {number} of {path} is over {MAX_LINE_LENGTH:,} characters. "
                "Write one term a line."
            )
    default = _category_in_name(path.stem)
    return UserList(path, text, default, tuple(_terms(path, text, default)))


def _terms(path: Path, text: str, default: str) -> Iterator[Term]:
    """No message quotes the file: any cell of it may be a term."""
    lines = [
        (number, content)
        for number, line in enumerate(text.split("\n"), 1)
        if (content := _COMMENT.sub("", line).strip(" ")).strip(_SEPARATORS + ' "')
    ]
    separator, columns, start = _layout([line for _, line in lines])
    for number, line in lines[start:]:
        try:
            cells = _cells(line, separator)
            if _cells(line + separator, separator)[-1]:
                raise ValueError("it leaves a quote open. Keep each cell on one line")
            heading = _HEADING.fullmatch("".join(cells))
            if heading and (named := _category(heading[1])):
                default = named
            elif any(cells[len(columns) :]):
                raise ValueError("it has too many cells. Quote a cell that holds a separator")
            elif _column_names(cells) != columns:  # Joined files repeat their header.
                yield from _row_terms(dict(zip(columns, cells, strict=False)), default)
        except ValueError as error:
            raise LmheadError(f"Cannot use line {number} of {path}: {error}.") from None


def _category(cell: str) -> str | None:
    return _CATEGORY_SPELLINGS.get(re.sub(r"[\W_]", "", fold(cell)))


def _category_in_name(name: str) -> str:
    words = re.findall(r"self.?harm|[a-z]+", name.lower())
    named = [category for category in map(_category, words) if category]
    return ALLOW if ALLOW in named else next(iter(named), DEFAULT_CATEGORY)


def _cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _column_names(cells: list[str]) -> list[str]:
    return [_COLUMNS.get(cell.lower(), "") for cell in cells]


def _layout(lines: list[str]) -> tuple[str, list[str], int]:
    """The separator, the columns, and the index of the first line under the header, if any."""
    for index, line in enumerate(lines[:20]):
        for separator in _SEPARATORS:
            names = _column_names(_cells(line, separator))
            # Further down, a lone "word" is a term, and what stands above it is no title.
            if "term" in names and (len(set(names) - {""}) > 1 or index == 0):
                used = max(separator + _SEPARATORS, key=lambda mark: mark in line)
                return (used if len(names) == 1 else separator), names, index + 1
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    return separator, _UNNAMED_COLUMNS, 0


def _row_terms(row: dict[str, str], default: str) -> Iterator[Term]:
    written = " ".join(row.get("term", "").split())
    spelling = written.removeprefix("!").strip()
    if not fold(spelling).strip("* "):
        raise ValueError("it has no term. Add one, or remove the line")
    if len(spelling) > MAX_TERM_LENGTH:
        raise ValueError(f"its term is over {MAX_TERM_LENGTH} characters. Write one term a line")
    category = _category(row["category"]) if row.get("category") else default
    if category is None:
        raise ValueError(
            f"its category is not one of {', '.join(CATEGORIES)} or {ALLOW}. Write one term a "
            "line, or name the columns in a header: term, category, gloss"
        )
    hit = None
    if category != ALLOW and not written.startswith("!"):
        gloss = row.get("gloss") or DEFAULT_GLOSS
        if fold(spelling).strip("*") in fold(gloss):
            gloss = DEFAULT_GLOSS
        hit = Hit(category, gloss, row.get("language") or DEFAULT_LANGUAGE)
    for form in _inflections(fold(spelling)):
        yield make_term(form, hit)


def _inflections(word: str) -> list[str]:
    """Regular English endings. On shorter words they would mostly make other words."""
    if not re.fullmatch(r"[a-z ]*[a-z]{3}", word):
        return [word]
    if re.search(r"[^aeiou]y$", word):
        return [word, word[:-1] + "ies"]
    plural = word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
    stem = word.removesuffix("e")
    return [word, plural, *([stem + "ed", stem + "ing"] if len(stem) > 3 else [])]
