"""The whole review as a file to keep in git: sorted, a record a line, and no token's text."""

import json
from dataclasses import replace
from pathlib import Path

from lmhead_tui.audit.model import Model
from lmhead_tui.export.source import source_of
from lmhead_tui.review.listing import FORMAT_VERSION, REVIEW_FORMAT, by_hash
from lmhead_tui.signoff.criteria import criteria_of


def review_text(model: Model, reveal: bool) -> str:
    """It holds no time of writing, so the same review always gives the same bytes."""
    source, review = source_of(model), model.review
    if source.revision is None:  # Where a folder lies differs from one teammate to the next.
        source = replace(source, model=Path(source.model).name)
    about = {"format": REVIEW_FORMAT, "format_version": FORMAT_VERSION, **vars(source)}
    lists = {
        "decisions": [
            by_hash(key, one)
            | {name: model.prose(vars(one)[name], reveal, key) for name in ("category", "note")}
            for key, one in sorted(review.decisions.items())
        ],
        "blurs": [by_hash(key, one) for key, one in sorted(review.blurs.items())],
        "vector_notes": [
            {"vector": index, **vars(one), "note": model.prose(one.note, reveal)}
            for index, one in sorted(review.vector_notes.items())
        ],
    }
    members = {name: json.dumps(value) for name, value in about.items()}
    members["criteria"] = _block("{}", _pairs(vars(criteria_of(model, reveal))), "  ")
    members |= {name: _block("[]", [*map(json.dumps, rows)], "  ") for name, rows in lists.items()}
    return _block("{}", [f'"{name}": {text}' for name, text in members.items()], "") + "\n"


def _pairs(fields: dict[str, object]) -> list[str]:
    return [f'"{name}": {json.dumps(value)}' for name, value in fields.items()]


def _block(brackets: str, lines: list[str], indent: str) -> str:
    inside = ",\n".join(f"{indent}  {line}" for line in lines)
    return f"{brackets[0]}\n{inside}\n{indent}{brackets[1]}" if lines else brackets
