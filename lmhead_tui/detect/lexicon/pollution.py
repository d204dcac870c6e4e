"""Where a script is full of adverts, less evidence makes another of its tokens one.

Only scripts without spaces are judged so, since a tokenizer learns whole phrases only in those.
A clean vocabulary is never changed by this.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import regex

from lmhead_tui.detect.lexicon.choice import Match, apart, counted_matches, is_suspect
from lmhead_tui.detect.lexicon.entries import Hit, Weight
from lmhead_tui.vocabulary.scripts import long_from

_SCRIPTS = ("Han", "Hangul", "Thai")
_FEWEST_ADVERTS = 10
_LEAST_LONG_SHARE = 0.05
# Spam titles join their keywords with underscores, or with overlines, which fold to U+0304.
_JOINED_KEYWORD = regex.compile(r" ?[_\u0304]\P{Latin}")


def further_adverts(
    folded: Sequence[str], matches: Mapping[int, Sequence[Match]], hits: Mapping[int, Hit]
) -> dict[int, Hit]:
    """`matches` and `hits` are what the lists gave each token, by id."""
    adverts = [key for key, hit in hits.items() if hit.tier == "advert"]
    found: dict[int, Hit] = {}
    for script in _SCRIPTS:
        letter, least = regex.compile(rf"\p{{{script}}}"), long_from(script)
        known = {key for key in adverts if letter.search(folded[key])}
        if len(known) < _FEWEST_ADVERTS:
            continue
        ids = {key for key, text in enumerate(folded) if not text.isascii() and letter.search(text)}
        long = {key for key in ids if len(folded[key].strip()) >= least}
        if len(long & known) < _LEAST_LONG_SHARE * len(long):
            continue
        for key in (ids & matches.keys()) - known:
            if hit := _on_weak_evidence(matches[key], folded[key], key in long):
                found[key] = replace(hits.get(key, hit), tier="advert")
    return found


def _on_weak_evidence(matches: Sequence[Match], folded: str, long: bool) -> Hit | None:
    """A long token needs one cue or two fillers. A joined keyword needs any term of spam."""
    if any(match.from_user and match.term.tier in (None, "ordinary") for match in matches):
        return None
    counted = counted_matches(matches)
    fillers = [(match, hit) for match, hit in counted if match.term.weight is Weight.FILLER]
    strong = [
        hit
        for match, hit in counted
        if match.term.weight is Weight.CUE
        or (match.term.weight is Weight.ENOUGH and is_suspect(hit))
    ]
    joined = bool(_JOINED_KEYWORD.match(folded))
    if strong and (long or joined):
        return strong[0]
    padded = any(apart(one, other) for (one, _), (other, _) in combinations(fillers, 2))
    if fillers and (joined or (long and padded)):
        return Hit("spam", "search bait", fillers[0][1].language)
    return None
