"""Gather the built-in lists and the user's own."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lmhead_tui.detect.lexicon.entries import Term
from lmhead_tui.detect.lexicon.folding import HAN_VARIANTS
from lmhead_tui.detect.lexicon.notation import built_in_terms
from lmhead_tui.detect.lexicon.user_lists import UserList, read_user_list
from lmhead_tui.folders import config_folder

RULES_VERSION = 8  # Raise it when the same lists would give other hits.

_LISTS = Path(__file__).with_name("lists")
# A name that starts with a dot or a tilde is an editor's lock file.
_USER_LIST_NAME = re.compile(r"[^.~].*\.(txt|csv|tsv|jsonl?|xlsx)", re.IGNORECASE)


@dataclass(frozen=True)
class Lexicon:
    """All the word lists. The built-in ones are parsed only for a scan, not for a cached model."""

    built_in: dict[str, str]  # By language.
    user_lists: tuple[UserList, ...]

    @property
    def names(self) -> list[str]:
        """The names of the lists: "built-in", and the file name of each of the user's."""
        return ["built-in", *(user_list.path.name for user_list in self.user_lists)]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the lists say, whatever their paths and line ends."""
        parts = [
            (str(RULES_VERSION), HAN_VARIANTS.read_text("utf-8")),
            *self.built_in.items(),
            *((user_list.default, user_list.text) for user_list in self.user_lists),
        ]
        framed = "".join(f"{label} {len(text)}\n{text}" for label, text in parts)
        return hashlib.sha256(framed.encode()).hexdigest()[:16]

    @cached_property
    def built_in_terms(self) -> list[Term]:
        """The terms of the built-in lists, which are parsed on first use."""
        lists = self.built_in.items()
        return [term for language, text in lists for term in built_in_terms(text, language)]

    @property
    def user_terms(self) -> list[Term]:
        """The terms of the user's lists."""
        return [term for user_list in self.user_lists for term in user_list.terms]


def load_lexicon(extra: Sequence[Path] = ()) -> Lexicon:
    """The built-in lists, those in the config folder or its `lexicon` folder, and `extra`."""
    # The first list to hold a term names its language, and most shared terms are English loans.
    files = sorted(_LISTS.glob("*.txt"), key=lambda path: (path.stem != "english", path.stem))
    configured = [
        path
        for pattern in ("*", "lexicon/*")
        for path in sorted(config_folder().glob(pattern))
        if _USER_LIST_NAME.fullmatch(path.name)
    ]
    # Ordered by content, so that the hits too are the same wherever the files lie.
    by_content = {
        (one.default, one.text): one for one in map(read_user_list, [*configured, *extra])
    }
    return Lexicon(
        {path.stem.title(): path.read_text("utf-8") for path in files},
        tuple(by_content[content] for content in sorted(by_content)),
    )
