"""Find glitch tokens, flagged tokens and those of a checkpoint's problems in the user's data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmhead_tui.audit.filters import word_mask
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.model_text import ChatRenderer, encoder_of
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.rules import untrained_marker
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.diagnose.run import problems_of
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.data import DataFile, Format, NotTextError
from lmhead_tui.reading.files import File, files_named, path_of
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
    """Of text: in JSON, only the strings count."""
    unparsed_lines: int
    """Those that should have been JSON, and were read as plain text."""
    first_unparsed_line: int | None
    undecoded_lines: int
    """Those with bytes that are not UTF-8, which were read as question marks."""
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


def check_files(files: Iterable[File]) -> list[str]:
    """Each file once. One that is missing is refused before any is read."""
    distinct: dict[str, str] = {}
    for typed in files:
        for name in files_named(typed):
            distinct.setdefault(os.path.realpath(path_of(name)), name)
    if not distinct:
        raise LmheadError("No file was given to scan.")
    return list(distinct.values())


def scan_files(
    model: Model,
    files: Iterable[File],
    *,
    lines: int = 20,
    reveal: bool = False,
    progress: Progress = silent,
) -> Scan:
    """`lines` is the most line numbers to keep for a token in a file, and 0 keeps all."""
    from lmhead_tui.features.scan.occurrences import Finder

    if lines < 0:
        raise LmheadError(f"The number of lines to list must be 0 or more, not {lines}.")
    typed = {os.fspath(file): None for file in files}
    names, encoder = check_files(typed), encoder_of(model, progress)
    warnings: list[str] = []
    sought = sought_tokens(model, warnings, progress)
    finder, render = Finder(encoder, model.vocabulary, {*sought}), ChatRenderer(model)
    scanned: list[ScannedFile] = []
    places: dict[int, list[FileCount]] = {}
    for name in names:
        file = DataFile(name, render)
        try:
            occurrences, foreign = finder.find(file.passages(progress), lines or None)
        except NotTextError as error:
            if name in typed or (name == names[-1] and not scanned):
                raise
            warnings.append(error.warning)
            continue
        for token_id, seen in occurrences.items():
            place = FileCount(name, seen.count, seen.line_count, seen.lines)
            places.setdefault(token_id, []).append(place)
        scanned.append(_scanned(file))
        warnings += file.warnings()
        if foreign.count:
            warnings.append(
                f"{name} has {counted(foreign.count, 'line')} with ids past the model's last, so "
                f"it may be tokenised for another model. The first is line {foreign.first}."
            )
    tokens = [
        FoundToken(
            **vars(_token(model, encoder, token_id, reveal)),
            reasons=sought[token_id],
            count=sum(place.count for place in found),
            places=found,
        )
        for token_id, found in places.items()
    ]
    tokens.sort(key=lambda token: (-token.count, token.id))
    return Scan(model.name, len(sought), scanned, tokens, warnings)


def sought_tokens(model: Model, warnings: list[str], progress: Progress) -> dict[int, list[str]]:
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
    sought: dict[int, list[str]] = {}
    for reason, ids in by_reason.items():
        for token_id in ids:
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


def _token(model: Model, encoder: "Tokenizer", token_id: int, reveal: bool) -> Token:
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
