"""From the rows of a table or of JSON to entries, using or naming every column."""

import re
from collections.abc import Mapping, Sequence

from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.listing import ListedToken
from lmhead_tui.review.reading.records import FIELDS, TRUTHS, VERDICTS, entry_from, field_named
from lmhead_tui.wording import counted, some_of

Record = tuple[str, Mapping[str, object]]
"""A row's place, and its cells by heading."""

MAX_COLUMNS = 200

_SAYS_WHICH = re.compile(r"(.*_)?(status|action|decision|verdict|resolution|outcome)(_.*)?")
_SAYS_WHETHER = re.compile(r"(is_|to_|should_)?((flag|ban|block|dismiss)(ged|ned|ed)?)\??")
_YES_OR_NO = {**TRUTHS, "x": True, "✓": True, "✔": True}
_UNCLEAR_VERDICTS = re.compile(
    r"(approve|reject|accept|remove|delete|skip|ignore|unflag|pass|retain)\w{0,3}|deny|good|safe"
    r"|clean|benign|harmless|normal|valid|false.positive|(not|don.?t|do not).(flag|ban|block)\w*"
)
_MAY_SAY = re.compile(
    r"(is_|to_|should_)?(state|result|review|judge?ment|assessment|disposition|choice|keep|safe"
    r"|ok|fine|allow(ed)?|approved?|ignored?|skip|include|exclude|entscheidung|décision|estado)\??"
)
_BIAS = re.compile(r"(logit_)?bias")
_BLANK = ("", "-", "na", "n/a", "nan", "none", "null")
# What lmhead's own exports measure, and a spreadsheet's row numbers.
_HOLDS_NO_VERDICT = re.compile(r"glitch_.*|format_version|variant_of|unnamed.*|index|#|")


def entries_of(records: Sequence[Record], header: str) -> tuple[list[ListedToken], list[str]]:
    """Return the entries, with sentences on how the columns were read. `header` is its place."""
    names = {heading: field_named(heading) for _, cells in records for heading in cells}
    if len(names) > MAX_COLUMNS:
        raise BadRowError(header, f"there are over {MAX_COLUMNS} columns or keys. Remove some")
    rows = [{names[key]: cell for key, cell in cells.items()} for _, cells in records]
    columns = [*dict.fromkeys(names.values())]
    deciding = _verdict_column(columns, rows, header)
    entries = []
    for (place, _), row in zip(records, rows, strict=True):
        if deciding and deciding != "verdict":
            row["verdict"] = _verdict(deciding, _word(row.get(deciding)), place)
            if not row["verdict"]:
                continue
        entries.append(entry_from(row, place))
    said = []
    if used := [name for name in columns if name in FIELDS]:
        said.append(f"Used {_the_columns(used)}.")
    if deciding and deciding != "verdict":
        said.append(f"Took the verdicts from the column {deciding}.")
    if left_out := len(rows) - len(entries):
        said.append(f"Ignored {counted(left_out, 'row')} that the column {deciding} does not mark.")
    if deciding and (blank := sum(not entry.verdict for entry in entries)):
        said.append(f"{counted(blank, 'row')} gave no verdict, and got the default one.")
    ignored = [name for name in columns if name not in FIELDS and name != deciding]
    if filled := [
        name or "with no heading" for name in ignored if any(_word(r.get(name)) for r in rows)
    ]:
        said.append(f"Ignored {_the_columns(filled)}.")
    return entries, said


def _the_columns(names: list[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} {', '.join(name[:40] for name in names)}"


def _word(cell: object) -> str:
    word = "" if cell is None else str(cell).strip().lower().removesuffix(".0")
    return "" if word in _BLANK else word


def _verdict_column(columns: list[str], rows: list[dict[str, object]], header: str) -> str | None:
    """Find the column that decides each row. Raise if a column might, rather than ignore it."""
    unknown = [name for name in columns if name not in FIELDS]
    named = [one for one in unknown if _SAYS_WHICH.fullmatch(one) or _SAYS_WHETHER.fullmatch(one)]
    if any(_word(row.get("verdict")) for row in rows):
        if not (others := [name for name in named if any(_objects(name, row) for row in rows)]):
            return "verdict"
        named = ["verdict", *others]
    if len(named) == 1:
        return named[0]
    doubtful = named or [
        name for name in columns if _may_decide(name, {_word(row.get(name)) for row in rows})
    ]
    if doubtful:
        raise BadRowError(
            header,
            f"{some_of(doubtful)} may say which rows to flag. Name one column verdict (flagged or "
            "dismissed) or flagged (true or false), or remove those that do not say so",
        )
    return None


def _objects(column: str, row: dict[str, object]) -> bool:
    """Whether a second column speaks against a flag that the verdict column would give."""
    word, whether = _word(row.get(column)), _SAYS_WHETHER.fullmatch(column)
    against = whether and _YES_OR_NO.get(word) is (whether[3] == "dismiss")
    is_dismissed = VERDICTS.get(_word(row.get("verdict"))) == "dismissed"
    return not is_dismissed and bool(against or VERDICTS.get(word) == "dismissed")


def _may_decide(column: str, words: set[str]) -> bool:
    if column in ("note", "category"):
        return {VERDICTS.get(word) for word in words - {""}} == {"flagged", "dismissed"}
    if column in FIELDS or _HOLDS_NO_VERDICT.fullmatch(column) or words == {""}:
        return False
    if _BIAS.fullmatch(column):
        return not all(re.fullmatch(r"-(\d{3,}\.?\d*|inf\w*)", word) for word in words)
    if _MAY_SAY.fullmatch(column):
        return len(words) <= 8
    if any(
        VERDICTS.get(word) == "dismissed" or _UNCLEAR_VERDICTS.fullmatch(word) for word in words
    ):
        return len(words) <= 8  # Free text holds such words too.
    answers = {_YES_OR_NO.get(word, VERDICTS.get(word)) if word else False for word in words}
    return False in answers and None not in answers


def _verdict(column: str, word: str, place: str) -> str | None:
    whether = _SAYS_WHETHER.fullmatch(column)
    if not word or word in VERDICTS:
        return VERDICTS.get(word)
    if whether and word in _YES_OR_NO:
        return VERDICTS[whether[3]] if _YES_OR_NO[word] else None
    expected = "true or false" if whether else "flagged or dismissed"
    raise BadRowError(
        place, f"its {column} is not {expected}. Mend it, or remove that column to flag every row"
    )
