"""Where a script is full of adverts, less evidence makes another of its tokens one.

Only scripts without spaces are judged so, since a tokenizer learns whole phrases only in those.
A clean vocabulary is never changed by this.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import regex

from lmhead_tui.detect.lexicon.choice import ADVERTISED, Match, apart, counted_matches, is_suspect
from lmhead_tui.detect.lexicon.entries import Hit, Weight
from lmhead_tui.vocabulary.scripts import long_from

# Each script, with the length from which a token may be a phrase or a piece of one.
_PHRASE_FROM = {"Han": 3, "Hangul": 4, "Thai": 7}
_HAN = regex.compile(r"\p{Han}")
_FEWEST_ADVERTS = 10
_LEAST_LONG_SHARE = 0.05
# Spam titles join their keywords with underscores, or with overlines, which fold to U+0304.
_JOINED_KEYWORD = regex.compile(r" ?[_\u0304]\P{Latin}")


def further_adverts(
    folded: Sequence[str], matches: Mapping[int, Sequence[Match]], hits: Mapping[int, Hit]
) -> dict[int, Hit]:
    """Find more adverts in polluted scripts, from the `matches` and `hits` of each token id."""
    adverts = [key for key, hit in hits.items() if hit.tier == "advert"]
    found: dict[int, Hit] = {}
    for script, phrase_from in _PHRASE_FROM.items():
        letter = regex.compile(rf"\p{{{script}}}")
        known = {key for key in adverts if letter.search(folded[key])}
        if len(known) < _FEWEST_ADVERTS:
            continue
        ids = {key for key, text in enumerate(folded) if not text.isascii() and letter.search(text)}
        long = {key for key in ids if len(folded[key].strip()) >= long_from(script)}
        if len(long & known) < _LEAST_LONG_SHARE * len(long):
            continue
        for key in (ids & matches.keys()) - known:
            text = folded[key]
            phrase = len(letter.findall(text)) >= phrase_from or _JOINED_KEYWORD.match(text)
            if phrase and (hit := _on_weak_evidence(matches[key], text)):
                found[key] = replace(hits.get(key, hit), tier="advert")
    return found


def _on_weak_evidence(matches: Sequence[Match], folded: str) -> Hit | None:
    """Give the hit of a phrase that would pass in a clean script, if anything in it is suspect."""
    if any(match.from_user and match.term.tier in (None, "ordinary") for match in matches):
        return None
    counted = [pair for pair in counted_matches(matches) if pair[1].category in ADVERTISED]
    text = folded.strip()
    if whole := [(match, hit) for match, hit in counted if match.term.text == text]:
        # It is a listed word. Only in Chinese is a word of this length a rare token.
        suspects = [hit for match, hit in whole if match.term.weight is Weight.ENOUGH]
        return next(filter(is_suspect, suspects), None) if _HAN.match(text) else None
    for match, hit in counted:
        if match.term.weight is not Weight.FILLER:
            return hit
    # Two fillers make an everyday phrase, such as "software download". Three are stuffing.
    stuffed = any(
        all(apart(one, other) for one, other in combinations(three, 2))
        for three in combinations([match for match, _ in counted], 3)
    )
    if counted and (stuffed or _JOINED_KEYWORD.match(folded)):
        return Hit("spam", "search bait", counted[0][1].language)
    return None
