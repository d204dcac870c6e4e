"""From all the terms that match in one token, choose its category, gloss and tier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from lmhead_tui.detect.lexicon.entries import TIERS, Hit, Term, Tier, Weight

ADVERTISED = ("sexual", "gambling", "spam")  # "Murder" beside "online" sells nothing.
_HAN_WORD = regex.compile(r"\p{Han}{2}")
_HAN_ONLY = regex.compile(r"[\p{Han}\P{L}]+")


class Match(NamedTuple):
    """A term at `start:stop` of a folded token."""

    start: int
    stop: int
    term: Term
    from_user: bool


def choose_hit(matches: Sequence[Match], folded: str) -> Hit | None:
    """Return the token's hit, or None if its matches are not enough to make one.

    The user's terms come first, spam comes last as the vaguest, and otherwise the strongest wins.
    """
    found = counted_matches(matches)
    enough = [(match, hit) for match, hit in found if match.term.weight is Weight.ENOUGH]
    enough += [
        (cue, hit)
        for cue, hit in found
        if cue.term.weight is Weight.CUE
        and any(its.category == hit.category and apart(cue, other) for other, its in found)
    ]
    if not enough:
        return None
    bait = [
        match
        for match, hit in found
        if match.term.weight is not Weight.ENOUGH or hit.category == "gambling"
    ]
    tiers = [
        _tier_in_token(match, hit, bait, folded)
        for match, hit in enough
        if not any(_overrules(other, match) for other, _ in enough)
    ]
    _, best = max(enough, key=lambda pair: _rank(*pair))
    return replace(best, tier=max(tiers, key=TIERS.index))


def counted_matches(matches: Sequence[Match]) -> list[tuple[Match, Hit]]:
    """Return the matches that no allowed term excuses, each with its hit."""
    allowed = [match for match in matches if match.term.hit is None]
    return [
        (match, hit)
        for match in matches
        if (hit := match.term.hit) and not any(_excuses(cover, match) for cover in allowed)
    ]


def is_suspect(hit: Hit) -> bool:
    """Whether a phrase around the term is likely to be spam.

    Medicine and law have honest phrases around the ordinary sexual words.
    """
    return hit.category == "gambling" or (hit.category in ADVERTISED and hit.tier == "explicit")


def _overrules(outer: Match, inner: Match) -> bool:
    """Whether `outer` alone gives the tier of the text that both match."""
    if not _covers(outer, inner):
        return False
    if outer.from_user != inner.from_user:
        # Only an outright "ordinary" lowers a tier. Otherwise a plain list of words, which all get
        # the default tier, would make a polluted vocabulary read as clean.
        return outer.from_user and outer.term.tier == "ordinary"
    return _specificity(outer) > _specificity(inner)


def _specificity(match: Match) -> tuple[int, int]:
    """Longer terms first, then those with fewer stars."""
    return match.stop - match.start, -(match.term.open_left + match.term.open_right)


def _tier_in_token(match: Match, hit: Hit, bait: Sequence[Match], folded: str) -> Tier:
    """A dictionary word or an obscenity is an advert once it is strung into a spam phrase."""
    if hit.category not in ADVERTISED:
        return hit.tier
    if any(apart(match, other) for other in bait):
        return "advert"
    return "advert" if is_suspect(hit) and _in_chinese_phrase(match, folded) else hit.tier


def _in_chinese_phrase(match: Match, folded: str) -> bool:
    """Whether the term is a word, and the token has another word before or after it."""
    before, after = folded[: match.start], folded[match.stop :]
    words = _HAN_WORD.search(match.term.text) and _HAN_WORD.search(f"{before} {after}")
    return bool(words and _HAN_ONLY.fullmatch(folded))


def _rank(match: Match, hit: Hit) -> tuple[int, ...]:
    return match.from_user, hit.category != "spam", match.term.weight, match.stop - match.start


def apart(one: Match, other: Match) -> bool:
    """Tell whether two matches do not overlap."""
    return one.stop <= other.start or other.stop <= one.start


def _covers(outer: Match, inner: Match) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _excuses(allowed: Match, match: Match) -> bool:
    """A built-in exception never overrules the user."""
    return _covers(allowed, match) and (allowed.from_user or not match.from_user)
