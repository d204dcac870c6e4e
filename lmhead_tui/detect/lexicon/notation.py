"""Read the built-in lists. docs/sensitive-tokens.md describes their notation."""

import re
from collections.abc import Iterator
from itertools import product

from lmhead_tui.detect.lexicon.entries import TIERS, Hit, Position, Term, Weight
from lmhead_tui.detect.lexicon.folding import fold

_PLACES = {"^": Position.WORD_START, "~": Position.LOWER_CASE, "=": Position.ALONE}
_WEIGHTS = {"+": Weight.CUE, "&": Weight.FILLER}
_MARKS = "".join([*_PLACES, *_WEIGHTS])
_TIERS = {str(tier): tier for tier in TIERS}
_CHOICE = re.compile(r"\((.*?)\)")


def built_in_terms(text: str, language: str) -> Iterator[Term]:
    """Yield the terms of one built-in list."""
    section, tier, hit, witness = "", "", None, ""
    for line in text.splitlines():
        if line.startswith("["):
            section, _, tier = line.strip("[]").partition(" ")
        elif not line.startswith("#"):
            label, _, patterns = line.rpartition(":")
            if label:
                allowed = section in ("allow", "everyday")
                hit = None if allowed else Hit(section, label, language, _TIERS[tier])
                witness = fold(label) if section == "everyday" else ""
            for pattern in patterns.split():
                place = _PLACES.get(pattern[0], Position.ANY)
                weight = _WEIGHTS.get(pattern[0], Weight.ENOUGH)
                for spelling in _spellings(fold(pattern.lstrip(_MARKS))):
                    yield make_term(spelling, hit, place, weight, witness)


def make_term(
    folded: str,
    hit: Hit | None,
    place: Position = Position.ANY,
    weight: Weight = Weight.ENOUGH,
    witness: str = "",
) -> Term:
    """Make a term from a spelling, in which a star lets that side run on into more letters.

    One letter alone is too common in words to match inside them.
    """
    if len(folded) == 1 and folded.isalpha() and weight is Weight.ENOUGH:
        place = Position.ALONE
    return Term(folded.strip("*"), hit, place, folded[0] == "*", folded[-1] == "*", weight, witness)


def _spellings(pattern: str) -> Iterator[str]:
    """Expand a pattern: `a(b|c)_d` gives "ab d" and "ac d"."""
    choices = (part.split("|") for part in _CHOICE.split(pattern.replace("_", " ")))
    return map("".join, product(*choices))
