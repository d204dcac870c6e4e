"""The definitions of the themes into which topics are sorted, and the broad group of each."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast, get_args

Group = Literal[
    "subjects", "names and places", "languages", "word forms", "code", "numbers", "symbols"
]
GROUPS: tuple[Group, ...] = get_args(Group)
_ENTRY = re.compile(r"^([a-z ]+) \(([a-z ]+)(, general)?\):(.*(?:\n  .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class ThemeDefinition:
    name: str
    group: Group
    general: bool
    words: tuple[str, ...]
    """Words that are typical of it. A theme with none is known by the form of its tokens."""


THEMES = tuple(
    ThemeDefinition(name, cast(Group, group), bool(general), tuple(words.split()))
    for name, group, general, words in _ENTRY.findall(
        Path(__file__).with_suffix(".txt").read_text("utf-8")
    )
)
THEME_NAMES = tuple(theme.name for theme in THEMES)
