"""Find glitch tokens and flagged tokens in the user's data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.selection import word_mask
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.scan.occurrences import find_occurrences
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.corpus import Corpus, Format

_REASONS = ("likely", "verified", "flagged")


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
    """Why it was looked for: likely, verified, flagged."""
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


@dataclass(frozen=True)
class Scan:
    model: str
    sought: int
    """How many tokens were looked for."""
    files: list[ScannedFile]
    tokens: list[FoundToken]
    """The most frequent first."""


def check_files(files: Iterable[str | os.PathLike[str]]) -> list[Corpus]:
    """Each file once. One that is missing is refused before any is read."""
    corpora: dict[str, Corpus] = {}
    for corpus in map(Corpus, files):
        corpora.setdefault(os.path.realpath(corpus.path), corpus)
    if not corpora:
        raise LmheadError("No file was given to scan.")
    return list(corpora.values())


def scan_files(
    model: Model,
    files: Iterable[str | os.PathLike[str]],
    *,
    lines: int = 20,
    reveal: bool = False,
    progress: Progress = silent,
) -> Scan:
    """`lines` is the most line numbers to keep for a token in a file, and 0 keeps all."""
    if lines < 0:
        raise LmheadError(f"The number of lines to list must be 0 or more, not {lines}.")
    corpora = check_files(files)
    if not (encoder := model.origin.tokenizer(progress).encoder):
        raise LmheadError(
            f"{model.label} lists its tokens, but not how text is cut into them. Give --tokenizer "
            "with the id or folder of a model that has the same tokenizer."
        )
    masks = {reason: word_mask(model, reason) for reason in _REASONS}
    wanted = set(np.flatnonzero(np.any(list(masks.values()), axis=0)).tolist())
    scanned: list[ScannedFile] = []
    places: dict[int, list[FileCount]] = {}
    for corpus in corpora:
        occurrences = find_occurrences(encoder, corpus.passages(progress), wanted, lines or None)
        for token_id, seen in occurrences.items():
            place = FileCount(corpus.name, seen.count, seen.line_count, seen.lines)
            places.setdefault(token_id, []).append(place)
        scanned.append(
            ScannedFile(
                corpus.name,
                corpus.format,
                corpus.lines,
                corpus.characters,
                corpus.unparsed_lines,
                corpus.first_unparsed_line,
            )
        )
    tokens = [
        FoundToken(
            **vars(model.token(token_id, reveal)),
            reasons=[reason for reason, mask in masks.items() if mask[token_id]],
            count=sum(place.count for place in found),
            places=found,
        )
        for token_id, found in places.items()
    ]
    tokens.sort(key=lambda token: (-token.count, token.id))
    return Scan(model.name, len(wanted), scanned, tokens)
