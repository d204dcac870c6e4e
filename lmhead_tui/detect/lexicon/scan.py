"""Find the tokens that match the lexicon.

The folded vocabulary is searched as one text, a token a line, by walking a trie of the terms
from the start of each word.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import regex

from lmhead_tui.detect.lexicon.entries import Hit, Place, Term
from lmhead_tui.detect.lexicon.folding import UNSPACED, fold
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.vocabulary.table import Vocabulary

WITHHELD = "(withheld)"

_SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"[a-z]+(?![^\x00-\x7f])|{_SPACED_LETTER}+|\d+|\S", regex.V1)
_INSIDE_WORD = regex.compile(rf"(?<={_SPACED_LETTER}){_SPACED_LETTER}|(?<=\d)\d", regex.V1)
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_ENDS_HERE = ""


class _Match(NamedTuple):
    """A term at `start:stop` of a folded token."""

    start: int
    stop: int
    term: Term
    from_user: bool


def find_sensitive(vocabulary: Vocabulary, lexicon: Lexicon) -> dict[int, Hit]:
    """The hit of each sensitive token, in order of id."""
    # A character cut off at a token's edge becomes U+FFFD, which is no letter.
    written = [token.decode("utf-8", "replace") for token in vocabulary.tokens]
    folded = [fold(text) for text in written]
    matches: dict[int, list[_Match]] = defaultdict(list)
    for token_id, match in _occurrences(folded, lexicon):
        if _stands_right(match, folded[token_id], written[token_id]):
            matches[token_id].append(match)
    return {
        token_id: _without_spelling(hit, folded[token_id])
        for token_id in sorted(matches)
        if (hit := _best_hit(matches[token_id]))
    }


def _occurrences(tokens: Sequence[str], lexicon: Lexicon) -> Iterator[tuple[int, _Match]]:
    """Every term that begins a word of a token, and those open on the left wherever they are."""
    text = "\n".join(tokens) + "\n"
    offsets = [0, *accumulate(len(token) + 1 for token in tokens)]
    starts = [word.start() for word in _WORD.finditer(text)]
    inner = {term.text for term in (*lexicon.user_terms, *lexicon.built_in_terms) if term.open_left}
    starts += [at for at in _possible_starts(text, inner) if _INSIDE_WORD.match(text, at)]
    trie = _trie(lexicon)
    for start in starts:
        node, stop = trie.get(text[start]), start + 1
        while node is not None:  # No term holds a line end, so the walk stays in its token.
            if _ENDS_HERE in node:
                token_id = bisect_right(offsets, start) - 1
                offset = offsets[token_id]
                for term, from_user in node[_ENDS_HERE]:
                    yield token_id, _Match(start - offset, stop - offset, term, from_user)
            node, stop = node.get(text[stop]), stop + 1


def _possible_starts(text: str, terms: set[str]) -> list[int]:
    """Where the first three characters of a term stand, in one pass however many terms there are."""
    points = np.frombuffer(f"{text}\n\n".encode("utf-32-le"), "<u4").astype(np.int64)
    found = np.zeros(len(text), np.bool_)
    runs = np.zeros(len(text), np.int64)  # Three code points of 21 bits fit.
    for length in (1, 2, 3):
        runs |= points[length - 1 :][: len(text)] << 21 * (length - 1)
        openings = [term[:3] for term in terms if len(term[:3]) == length]
        packed = [sum(ord(char) << 21 * at for at, char in enumerate(one)) for one in openings]
        found |= np.isin(runs, packed)
    return np.flatnonzero(found).tolist()


def _trie(lexicon: Lexicon) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for terms, from_user in ((lexicon.user_terms, True), (lexicon.built_in_terms, False)):
        for term in terms:
            node = root
            for char in term.text:
                node = node.setdefault(char, {})
            node.setdefault(_ENDS_HERE, []).append((term, from_user))
    return root


def _stands_right(match: _Match, folded: str, written: str) -> bool:
    start, stop, term, _ = match
    if not term.open_right and _INSIDE_WORD.match(folded, stop):
        return False
    if not term.open_left and _INSIDE_WORD.match(folded, start):
        return False
    if term.place is Place.ANY:
        return True
    if term.place is Place.ALONE:
        return not _LETTER.search(folded[:start] + folded[stop:])
    after_break = start > 0 and not _LETTER.match(folded, start - 1)
    has_capital = written != written.lower()
    if term.place is Place.LOWER_CASE:
        return after_break and not has_capital
    return after_break or (has_capital and not written.isupper())  # "CUM" is in "DOCUMENT".


def _best_hit(matches: Sequence[_Match]) -> Hit | None:
    """The user's terms come first, spam last as the vaguest, and else the longest term wins."""
    allowed = [match for match in matches if match.term.hit is None]
    ranked = [
        ((match.from_user, hit.category != "spam", match.stop - match.start), hit)
        for match in matches
        if (hit := match.term.hit) and not any(_excuses(cover, match) for cover in allowed)
    ]
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _excuses(allowed: _Match, match: _Match) -> bool:
    """A built-in exception never overrules the user."""
    covers = allowed.start <= match.start and match.stop <= allowed.stop
    return covers and (allowed.from_user or not match.from_user)


def _without_spelling(hit: Hit, folded: str) -> Hit:
    """A user's gloss may spell another form of its term, or a word that a star matched."""
    word = regex.sub(r"^[\W_]+|[\W_]+$", "", folded) or folded.strip()
    return replace(hit, gloss=WITHHELD) if word in fold(hit.gloss) else hit
