"""Find glitch tokens, flagged tokens and those of a checkpoint's problems in the user's data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmhead_tui.audit.filters import word_mask
from lmhead_tui.audit.model_text import ChatRenderer, encoder_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.checkpoint.repair_record import read_record, untrained_rows
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.rules import double_bos, untrained_marker
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.diagnose.run import problems_of
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.data import DataFile, Format
from lmhead_tui.reading.files import File
from lmhead_tui.reading.selection import FileSelection
from lmhead_tui.wording import counted

if TYPE_CHECKING:
    from tokenizers import Tokenizer


@dataclass(frozen=True)
class FileCount:
    """A token's occurrences in one file."""

    file: str
    count: int
    line_count: int
    lines: list[int]
    """The first of those lines, from 1."""


@dataclass(frozen=True)
class FoundToken(Token):
    reasons: list[str]
    """Why it was looked for: likely, verified, flagged, or the rule of a problem."""
    count: int
    places: list[FileCount]


@dataclass(frozen=True)
class ScannedFile:
    file: str
    format: Format
    lines: int
    characters: int
    """This counts the characters of text. In JSON, only the strings count."""
    unparsed_lines: int
    """This counts the lines that should have been JSON, and were read as plain text."""
    first_unparsed_line: int | None
    undecoded_lines: int
    """This counts the lines with bytes that are not UTF-8, which were read as question marks."""
    first_undecoded_line: int | None
    token_ids: int
    """How many ids were read, in data that is tokenised already."""
    how_read: list[str]


@dataclass(frozen=True)
class Scan:
    model: str
    sought: int
    """How many tokens were looked for."""
    files: list[ScannedFile]
    tokens: list[FoundToken]
    """The most frequent first."""
    warnings: list[str]
    """What was skipped or read in part, so that a token may have been missed."""


def scan_files(
    model: AuditState,
    files: Iterable[File],
    *,
    lines: int = 20,
    reveal: bool = False,
    progress: Progress = silent,
) -> Scan:
    """Scan the files, and keep up to `lines` line numbers for a token in each (0 keeps all)."""
    from lmhead_tui.features.scan.double_bos import DoubleBos
    from lmhead_tui.features.scan.occurrences import Finder, Occurrences

    if lines < 0:
        raise LmheadError(f"The number of lines to list must be 0 or more, not {lines}.")
    selection, encoder = FileSelection(files), encoder_of(model, progress)
    warnings = selection.warnings
    sought = sought_tokens(model, warnings, progress)
    finder, bos = Finder(encoder, model.vocabulary, {*sought}), DoubleBos(model.origin, progress)
    reasons = dict(sought)
    scanned: list[ScannedFile] = []
    places: dict[int, list[FileCount]] = {}

    def read(file: DataFile) -> None:
        doubled = Occurrences()
        items = bos.noting(file.passages(progress), doubled, lines or None)
        occurrences, foreign = finder.find(items, lines or None)
        if bos.id is not None and doubled.count:
            occurrences.setdefault(bos.id, doubled)
            reasons[bos.id] = [*sought.get(bos.id, ()), double_bos.NAME]
        for token_id, seen in occurrences.items():
            place = FileCount(file.name, seen.count, seen.line_count, seen.lines)
            places.setdefault(token_id, []).append(place)
        scanned.append(_scanned(file))
        if foreign.count:
            warnings.append(
                f"{file.name} has {counted(foreign.count, 'line')} with ids past the model's last, "
                f"so it may be tokenised for another model. The first is line {foreign.first}."
            )

    selection.read_each(read, ChatRenderer(model.origin))
    tokens = [
        FoundToken(
            **vars(_token(model, encoder, token_id, reveal)),
            reasons=reasons[token_id],
            count=sum(place.count for place in found),
            places=found,
        )
        for token_id, found in places.items()
    ]
    tokens.sort(key=lambda token: (-token.count, token.id))
    return Scan(model.name, len(reasons), scanned, tokens, warnings)


def sought_tokens(
    model: AuditState, warnings: list[str], progress: Progress
) -> dict[int, list[str]]:
    """The reasons for seeking each token. What could not be sought is added to `warnings`."""
    diagnosis = problems_of(model, progress=progress)
    by_reason: dict[str, set[int]] = {
        word: {*np.flatnonzero(word_mask(model, word)).tolist()}
        for word in (("likely", "verified", "flagged") if model.has_weights else ("flagged",))
    }
    if not model.has_weights:
        warnings.append("A tokenizer alone shows no glitch tokens. Give the model to seek those.")
    else:
        warnings += filter(None, [model.analysis.glitches.caveat])
        warnings += [one.sentence for one in diagnosis.unchecked if not one.awaits]
        # A sound marker can score like a glitch, and every chat holds it. The diagnosis decides.
        if not any(untrained_marker.NAME in one.rules for one in diagnosis.unchecked):
            by_reason["likely"] -= {*model.markers}
    for problem in diagnosis.problems:
        if not RULES[problem.rule].names_sound_tokens:
            by_reason.setdefault(problem.rule, set()).update(problem.ids)
    # A repair made these rows so that they can be trained, and data that holds them is the cure.
    to_train = untrained_rows(read_record(model.origin.location)).keys()
    sought: dict[int, list[str]] = {}
    for reason, ids in by_reason.items():
        for token_id in ids if reason == "flagged" else ids - to_train:
            sought.setdefault(token_id, []).append(reason)
    return sought


def _scanned(file: DataFile) -> ScannedFile:
    return ScannedFile(
        file.name,
        file.format,
        file.lines,
        file.characters,
        file.unparsed.count,
        file.unparsed.first,
        file.undecoded.count,
        file.undecoded.first,
        file.token_ids,
        file.how_read(),
    )


def _token(model: AuditState, encoder: "Tokenizer", token_id: int, reveal: bool) -> Token:
    if token_id < len(model.vocabulary):
        return model.token(token_id, reveal)
    text = encoder.decode([token_id], skip_special_tokens=False)
    return Token(
        **dict.fromkeys(Token.__dataclass_fields__)  # type: ignore[arg-type]
        | {
            "id": token_id,
            "text": text if model.prose(text, reveal) == text else None,
            "kind": "text",
            "script": "",
            "glitch_candidate": False,
            "glitch_likely": False,
            "glitch_reason": "It has no row.",
        }
    )
