"""Read a user's list: terms, or a table of terms with their categories, glosses and tiers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.detect.lexicon.entries import CATEGORIES, DEFAULT_TIER, TIERS, Hit, Term, Tier
from lmhead_tui.detect.lexicon.folding import fold
from lmhead_tui.detect.lexicon.notation import make_term
from lmhead_tui.reading.tables import (
    SEPARATORS,
    BadRowError,
    Document,
    Row,
    check_width,
    csv_rows,
    find_table,
    json_values,
    read_document,
)
from lmhead_tui.reading.typed import without_bullet, without_numbering, without_quotes

ALLOW = "allow"
DEFAULT_CATEGORY = "profanity"
DEFAULT_GLOSS = "on your list"
DEFAULT_LANGUAGE = "custom"
MAX_CHARACTERS = 2**21
MAX_TERM_LENGTH = 200

_COLUMNS = {
    **dict.fromkeys(["term", "terms", "word", "words", "token", "phrase", "text"], "term"),
    **dict.fromkeys(["tokens", "phrases", "keyword", "keywords"], "term"),
    **dict.fromkeys(["category", "categories", "type"], "category"),
    **dict.fromkeys(["gloss", "meaning", "description"], "gloss"),
    **dict.fromkeys(["language", "lang"], "language"),
    "tier": "tier",
}
_UNNAMED_COLUMNS = ["term", "category", "gloss", "tier"]
_CATEGORY_SPELLINGS = {
    **{category.replace("-", ""): category for category in CATEGORIES},
    "drug": "drugs",
    **dict.fromkeys([ALLOW, "allowed", "allowlist", "whitelist"], ALLOW),
}
_TIER_SPELLINGS = {spelling: tier for tier in TIERS for spelling in (tier, f"{tier}s")}
_THE_CATEGORIES = f"{', '.join(CATEGORIES)} or {ALLOW}"
_COMMENT_LINE = re.compile(r"[^\w#]*+#|```")
_COMMENT_START = re.compile(r"\s#\s")
_HEADING = re.compile(r"\[(.*)\]|(.*\w.*):|={2,} *(\w.*?) *={2,}")
_TITLE = re.compile(r"(.* )?(terms|words|phrases|keywords|tokens|\w*list):", re.IGNORECASE)
_MARKDOWN_HEADING = re.compile(r"##+ +(.*)")
_LABELLED = re.compile(r"(.*?\w)(?:: | = )(\w.*)")
_GLOSSED = re.compile(r"(.*?\S) (?:[-–—] (.+)|\((.+)\))")
_WIDE_COMMA = re.compile(r"(?<=\w)[、，；] ?(?=\w)")

_Cells = tuple[str, dict[str, str]]
"""A row's place, and its cells by column."""


@dataclass(frozen=True)
class UserList:
    path: Path
    text: str
    default: str  # The category of a term that has none, or ALLOW.
    terms: tuple[Term, ...]


def read_user_list(path: Path) -> UserList:
    """Read one of the user's word lists. Its file name may give the default category."""
    default = _category_in_name(path.stem)
    try:
        document = read_document(path, MAX_CHARACTERS)
        if document.unread_sheets:
            raise BadRowError("sheet 2", "only one sheet is read. Save each as a file of its own")
        rows = _json_rows(document.text) if document.is_json else _text_rows(document)
        return UserList(path, document.text, default, tuple(_terms(rows, default)))
    except BadRowError as error:
        raise error.within(f"the word list {path}") from None


def _json_rows(text: str) -> Iterator[_Cells]:
    """Yield the terms of a JSON list, which may be grouped under a category or a tier."""

    def rows(value: object, place: str, given: dict[str, str]) -> Iterator[_Cells]:
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                if isinstance(item, list) and len(item) == 2 and _category(str(item[1])):
                    item = {"term": item[0], "category": item[1]}
                yield from rows(item, f"{place}, item {number}", given)
        elif isinstance(value, dict):
            cells = {_column(k): v for k, v in value.items() if v is not None and _column(k)}
            if "term" in cells:
                said = {str(key): str(cell) for key, cell in cells.items() if key != "term"}
                yield from rows(cells["term"], place, given | said)
                return
            for number, (key, inner) in enumerate(value.items(), 1):
                at = f"{place}, key {number}"
                if isinstance(inner, str) and _category(inner):
                    yield at, given | {"term": key, "category": inner}
                else:
                    yield from rows(inner, at, given | _heading(key, at))
        elif isinstance(value, str) or type(value) is int:
            yield place, given | {"term": str(value)}
        else:
            raise BadRowError(place, "it is not a term. Write each as a string")

    for number, value in json_values(text):
        yield from rows(value, f"line {number}", {})


def _text_rows(document: Document) -> Iterator[_Cells]:
    lines = [_content(line) for line in document.text.split("\n")]
    table = find_table(lines, _column, ["term"])
    first = next((number for number, line in enumerate(lines, 1) if line), 0)
    # Further down, "word" beside no other known heading is a term, and no header.
    if table and (table.line == first or sum(map(bool, map(_column, table.headings))) > 1):
        columns, rows = [_column(heading) or "" for heading in table.headings], table.rows
    else:
        columns, rows = _UNNAMED_COLUMNS, _unnamed_rows(lines, document.is_csv)
    section: dict[str, str] = {}
    for number, cells in rows:
        place, cells = f"line {number}", [cell.strip() for cell in cells]
        line = " ".join(filter(None, cells))
        if len(line) <= MAX_TERM_LENGTH and (heading := _HEADING.fullmatch(line)):
            words = "".join(heading.groups(""))
            is_title = _TITLE.fullmatch(line) and not _category(words)
            section = {} if is_title else _heading(words, place)
        elif "\n" in "".join(cells[:1] if columns[0] == "term" else ()):
            raise BadRowError(place, "it leaves a quote open. Keep each term on one line")
        else:
            check_width((number, cells), len(columns))
            row = {key: cell for key, cell in zip(columns, cells, strict=False) if cell}
            yield place, section | (_as_typed(row) if columns is _UNNAMED_COLUMNS else row)


def _as_typed(row: dict[str, str]) -> dict[str, str]:
    """A term may be typed in quotes, or with its category or its gloss."""
    term = row.get("term", "")
    if len(term) > 2 * MAX_TERM_LENGTH:
        return row
    if labelled := _LABELLED.fullmatch(term):
        category, term = labelled.groups() if _category(labelled[1]) else labelled.groups()[::-1]
        row = row | {"category": category}
    elif glossed := _GLOSSED.fullmatch(term):
        term, said = glossed[1], glossed[2] or glossed[3]
        row = {"category" if _category(said) else "gloss": said} | row
    return row | {"term": without_quotes(term)}


def _content(line: str) -> str:
    """Return the line without its comment or bullet."""
    if (heading := _MARKDOWN_HEADING.match(line)) and _category(heading[1]) in CATEGORIES:
        return f"[{heading[1]}]"
    if _COMMENT_LINE.match(line) or not line.strip(SEPARATORS + ' "'):
        return ""
    comment = _COMMENT_START.search(line, line.rfind('"') + 1)
    return without_bullet(line[: comment.start()] if comment else line).strip(" ")


def _unnamed_rows(lines: list[str], is_csv: bool) -> list[Row]:
    """With no header, a line of several cells is a term with its category, or several terms."""
    lines = [_WIDE_COMMA.sub(", ", line) for line in without_numbering(lines)]
    separator = max("\t,;|", key=lambda mark: sum(mark in line for line in lines))
    rows = [row for row in csv_rows(lines, separator, padded=True) if "".join(row[1]).strip()]
    if rows and _column("".join(rows[0][1])) == "term":
        rows = rows[1:]
    wide = [row for row in rows if "".join(row[1][1:]).strip() and row[1][0][:1] != "["]
    seconds = [cells[1] for _, cells in wide]
    widest = max((len([*filter(None, cells)]) for _, cells in wide), default=0)
    typed = not is_csv and all(f"{separator} " in lines[number - 1] for number, _ in wide)
    are_terms = not any(map(_category, seconds)) and (
        widest > len(_UNNAMED_COLUMNS)
        or (len(rows) == 1 and (widest > 2 or not is_csv))
        or (typed and len({*seconds}) == len(seconds))
    )
    if not are_terms:
        return rows
    return [(number, [term]) for number, cells in rows for term in _run_of_terms(cells)]


def _run_of_terms(cells: list[str]) -> list[str]:
    """Split a line such as "drugs: a, b, and c." into terms that each carry the label."""
    if cells[0].startswith("["):
        return [" ".join(cells)]
    *terms, last = [cell.strip() for cell in cells if cell.strip()]
    if not terms:
        return [last]
    label, colon, terms[0] = terms[0].rpartition(": ")
    last = re.sub(r"^(and|or) |(?<=\w)\.$", "", last)
    return [f"{label}{colon}{term}" for term in (*terms, last)]


def _column(heading: str) -> str | None:
    return _COLUMNS.get(heading.strip().lower())


def _category(cell: str) -> str | None:
    return _CATEGORY_SPELLINGS.get(re.sub(r"[\W_]", "", fold(cell)))


def _category_in_name(name: str) -> str:
    words = re.findall(r"self.?harm|[a-z]+", name.lower())
    named = [category for category in map(_category, words) if category]
    return ALLOW if ALLOW in named else next(iter(named), DEFAULT_CATEGORY)


def _heading(heading: str, place: str) -> dict[str, str]:
    """The cells that a category, a tier or both give to the terms under them."""
    words = re.findall(r"\w+", fold(heading))
    tiers = [word for word in words if word in _TIER_SPELLINGS]
    rest = "".join(word for word in words if word not in tiers)
    if len(tiers) > 1 or not (_category(rest) if rest else tiers):
        raise BadRowError(
            place,
            f"its heading is neither a category ({_THE_CATEGORIES}) nor a tier "
            f"({', '.join(TIERS)}). Use one of those",
        )
    return {key: cell for key, cell in (("category", rest), ("tier", "".join(tiers))) if cell}


def _terms(rows: Iterator[_Cells], default: str) -> Iterator[Term]:
    for place, row in rows:
        if re.search("[\\ud800-\\udfff]", "".join(row.values())):
            raise BadRowError(place, "it has a \\u escape for only half of a character. Correct it")
        written = " ".join(row.get("term", "").split())
        spelling = written.removeprefix("!").strip()
        if len(spelling) > MAX_TERM_LENGTH:
            raise BadRowError(
                place, f"its term is over {MAX_TERM_LENGTH} characters. Write one term a line"
            )
        if not fold(spelling).strip("* "):
            raise BadRowError(place, "it has no term. Add one, or remove the line")
        category = _category(row["category"]) if row.get("category") else default
        if category is None:
            raise BadRowError(
                place,
                f"its category is not one of {_THE_CATEGORIES}. Write one term a line, or name "
                "the columns in a header: term, category, gloss, tier",
            )
        hit = None
        if category != ALLOW and not written.startswith("!"):
            gloss = row.get("gloss") or DEFAULT_GLOSS
            # With no header, a tier may stand in the place of the gloss.
            if "tier" not in row and gloss in TIERS:
                row, gloss = row | {"tier": gloss}, DEFAULT_GLOSS
            if fold(spelling).strip("*") in fold(gloss):
                gloss = DEFAULT_GLOSS
            hit = Hit(category, gloss, row.get("language") or DEFAULT_LANGUAGE, _tier(row, place))
        for form in _inflections(fold(spelling)):
            yield make_term(form, hit)


def _tier(row: dict[str, str], place: str) -> Tier:
    if tier := _TIER_SPELLINGS.get(row.get("tier", "").strip().lower() or DEFAULT_TIER):
        return tier
    raise BadRowError(place, f"its tier is not one of {', '.join(TIERS)}. Mend it, or empty it")


def _inflections(word: str) -> list[str]:
    """Return the word with its regular English endings, unless it is too short for them."""
    if not re.fullmatch(r"[a-z ]*[a-z]{3}", word):
        return [word]
    if re.search(r"[^aeiou]y$", word):
        return [word, word[:-1] + "ies"]
    plural = word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
    stem = word.removesuffix("e")
    return [word, plural, *([stem + "ed", stem + "ing"] if len(stem) > 3 else [])]
