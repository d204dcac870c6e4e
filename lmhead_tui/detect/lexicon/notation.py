"""Read the built-in lists. docs/sensitive-tokens.md describes their notation."""

import re
from collections.abc import Iterator
from itertools import product

from lmhead_tui.detect.lexicon.entries import Hit, Place, Term
from lmhead_tui.detect.lexicon.folding import fold

_PLACES = {"^": Place.WORD_START, "~": Place.LOWER_CASE, "=": Place.ALONE}
_CHOICE = re.compile(r"\((.*?)\)")


def built_in_terms(text: str, language: str) -> Iterator[Term]:
    section, hit = "", None
    for line in text.splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif not line.startswith("#"):
            gloss, _, patterns = line.rpartition(":")
            if gloss:
                hit = None if section == "allow" else Hit(section, gloss, language)
            for pattern in patterns.split():
                for spelling in _spellings(pattern.lstrip("".join(_PLACES))):
                    yield make_term(spelling, hit, _PLACES.get(pattern[0], Place.ANY))


def make_term(spelling: str, hit: Hit | None, place: Place = Place.ANY) -> Term:
    """A star opens its side. One character alone is too common in words to match inside them."""
    text = fold(spelling.strip("*"))
    if len(text) == 1 and text.isalpha() and "*" not in spelling:
        place = Place.ALONE
    return Term(text, hit, place, spelling.startswith("*"), spelling.endswith("*"))


def _spellings(pattern: str) -> Iterator[str]:
    """`a(b|c)_d` is "ab d" and "ac d"."""
    choices = (part.split("|") for part in _CHOICE.split(pattern.replace("_", " ")))
    return map("".join, product(*choices))
