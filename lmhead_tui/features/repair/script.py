"""The tokens that write one script, whole characters and leading bytes alike."""

import difflib
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import regex

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, SCRIPTS
from lmhead_tui.vocabulary.table import Vocabulary

SCRIPT_NAMES = tuple(name for name in SCRIPTS if name not in (NO_SCRIPT, "Other"))
LANGUAGES = {
    "Han": "Chinese",
    "Hiragana": "Japanese",
    "Katakana": "Japanese",
    "Hangul": "Korean",
    "Cyrillic": "Russian",
    "Devanagari": "Hindi",
    "Ethiopic": "Amharic",
    "Gurmukhi": "Punjabi",
    "Latin": "English",
}
"""The best-known language of each script that is not named after one."""

_UNFINISHED = re.compile(rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z")
_LEAST_SHARE = 0.75


@dataclass(frozen=True)
class ScriptTokens:
    ids: list[int]
    characters: int
    """How many the scripts have."""
    still_spelled: int
    """How many of those the other tokens can spell, from bytes that other scripts need too."""
    others_lost: int
    """Signs outside the scripts that share their leading bytes, and can no longer be written."""


def script_names(typed: Iterable[str]) -> list[str]:
    """Return the scripts' Unicode names. Each of `typed` may hold several, with commas."""
    known = {name.casefold(): name for name in SCRIPT_NAMES}
    found = []
    for name in (part.strip().casefold() for text in typed for part in text.split(",")):
        if name not in known:
            meant = [one for one, language in LANGUAGES.items() if language.casefold() == name]
            meant = meant or difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {','.join(meant).lower()}?"
            listed = f"The scripts are: {', '.join(known)}."
            raise LmheadError(f"There is no script {name!r}. {remedy if meant else listed}")
        found.append(known[name])
    return list(dict.fromkeys(found))


def character_pattern(scripts: Collection[str]) -> regex.Pattern[str]:
    return regex.compile(f"[{_classes(scripts)}]")


def script_tokens(
    vocabulary: Vocabulary, scripts: Collection[str], spared: Collection[int]
) -> ScriptTokens:
    """Find the scripts' tokens, and those that end in bytes which lead only into the scripts."""
    pattern = character_pattern(scripts)
    own = pattern.findall(_assigned())
    leading = _leading_bytes(own, scripts)
    ids = [
        token_id
        for token_id, token in enumerate(vocabulary.tokens)
        if pattern.search(token.decode(errors="replace"))
        or ((end := _UNFINISHED.search(token)) and end[0] in leading)
    ]
    silenced = set(ids).difference(spared)
    before = set(vocabulary.tokens)
    after = {token for i, token in enumerate(vocabulary.tokens) if i not in silenced}
    others = (char.encode() for char in pattern.sub("", _assigned()))
    sharing = [char for char in others if not leading.isdisjoint(_beginnings(char))]
    return ScriptTokens(
        ids,
        len(own),
        sum(_is_spelled(char.encode(), after) for char in own),
        sum(_is_spelled(char, before) and not _is_spelled(char, after) for char in sharing),
    )


def _leading_bytes(own: list[str], scripts: Collection[str]) -> set[bytes]:
    """The beginnings in UTF-8 that are mostly the scripts', and begin no other script's letter."""

    def counts(chars: Iterable[str]) -> Counter[bytes]:
        return Counter(start for char in chars for start in _beginnings(char.encode()))

    letter = rf"(?![{_classes([*scripts, NO_SCRIPT, 'Inherited'])}])[\p{{L}}\p{{M}}]"
    every, foreign = counts(_assigned()), counts(regex.findall(letter, _assigned()))
    return {
        start
        for start, count in counts(own).items()
        if count >= _LEAST_SHARE * every[start] and not foreign[start]
    }


def _is_spelled(char: bytes, tokens: set[bytes]) -> bool:
    return char in tokens or any(
        start in tokens and _is_spelled(char[len(start) :], tokens) for start in _beginnings(char)
    )


def _beginnings(char: bytes) -> Iterator[bytes]:
    return (char[:length] for length in range(1, len(char)))


def _classes(scripts: Iterable[str]) -> str:
    return "".join(rf"\p{{Script={name}}}" for name in scripts)


@cache
def _assigned() -> str:
    return regex.sub(r"[\p{Cn}\p{Cs}\p{Co}]+", "", "".join(map(chr, range(sys.maxunicode + 1))))
