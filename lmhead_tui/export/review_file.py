"""The whole review as a file to keep in git: sorted, a record a line, and no token's text."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lmhead_tui.audit.kinship import head_sketch
from lmhead_tui.audit.passages import shown_prose
from lmhead_tui.audit.proofs import proofs_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.source import source_of
from lmhead_tui.features.diagnose.behaviour.observing import runs_of
from lmhead_tui.review.listing import FORMAT_VERSION, REVIEW_FORMAT, by_hash
from lmhead_tui.signoff.criteria import criteria_of

_PROSE = {"category", "note", "reason", "statement"}
_OPINIONS = ("dissent", "overrules")


def review_text(model: AuditState, reveal: bool) -> str:
    """Return the review file's text. It has no timestamp, so one review always gives one text."""
    source, review = source_of(model), model.review
    if source.revision is None:  # Where a folder lies differs from one teammate to the next.
        source = replace(source, model=Path(source.model).name)
    about = {"format": REVIEW_FORMAT, "format_version": FORMAT_VERSION, **vars(source)}
    about["head_sketch"] = head_sketch(model)
    glitches, fine = proofs_of(model)

    def concealed(fields: dict[str, Any], about: int | None = None) -> dict[str, Any]:
        """Blur hidden words in a record, and drop its empty `dissent` and `overrules` lists."""
        shown = {name: value for name, value in fields.items() if name not in _OPINIONS}
        shown |= {name: model.prose(shown[name], reveal, about) for name in _PROSE & shown.keys()}
        return shown | {
            name: [concealed(vars(one), about) for one in fields[name]]
            for name in _OPINIONS
            if fields.get(name)
        }

    def whole(records: Mapping[str, object]) -> list[dict[str, Any]]:
        return [concealed(vars(records[key])) for key in sorted(records)]

    lists = {
        "signatures": whole(review.signatures),
        "acceptances": whole(review.acceptances),
        "standing": whole(review.standing),
        "decisions": [
            concealed(by_hash(key, one), key) for key, one in sorted(review.decisions.items())
        ],
        "blurs": [by_hash(key, one) for key, one in sorted(review.blurs.items())],
        "vector_notes": [
            concealed({"vector": index, **vars(one)})
            for index, one in sorted(review.vector_notes.items())
        ],
        "proven_glitches": [by_hash(key, glitches[key]) for key in sorted(glitches)],
        "proven_fine": [by_hash(key, fine[key]) for key in sorted(fine)],
        "runs": [
            vars(run) | {"result": _blurred(json.loads(run.result), model, reveal)}
            for _, run in sorted(runs_of(model).items())
        ],
    }
    members = {name: json.dumps(value) for name, value in about.items()}
    members["criteria"] = _block("{}", _pairs(vars(criteria_of(model, reveal))), "  ")
    members |= {name: _block("[]", [*map(json.dumps, rows)], "  ") for name, rows in lists.items()}
    return _block("{}", [f'"{name}": {text}' for name, text in members.items()], "") + "\n"


def _blurred(value: object, model: AuditState, reveal: bool) -> object:
    """Blur sensitive words anywhere in a run's result, which quotes what the model wrote."""
    if isinstance(value, dict):
        return {key: _blurred(one, model, reveal) for key, one in value.items()}
    if isinstance(value, list):
        return [_blurred(one, model, reveal) for one in value]
    return shown_prose(model, [value])[0] if isinstance(value, str) and not reveal else value


def _pairs(fields: dict[str, object]) -> list[str]:
    return [f'"{name}": {json.dumps(value)}' for name, value in fields.items()]


def _block(brackets: str, lines: list[str], indent: str) -> str:
    inside = ",\n".join(f"{indent}  {line}" for line in lines)
    return f"{brackets[0]}\n{inside}\n{indent}{brackets[1]}" if lines else brackets
