"""Find the tokens that match the lexicon."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import regex
from numpy.typing import NDArray

from lmhead_tui.detect.lexicon.choice import Match, choose_hit
from lmhead_tui.detect.lexicon.entries import Hit, Position, Term
from lmhead_tui.detect.lexicon.folding import UNSPACED, fold, fold_joined
from lmhead_tui.detect.lexicon.pollution import further_adverts
from lmhead_tui.detect.lexicon.search import code_points, find_spellings
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.vocabulary.table import Vocabulary

WITHHELD = "(withheld)"

_BETWEEN_TOKENS = "\0"  # No list may hold it.
_WORD_CHARACTER = regex.compile(rf"([[\p{{L}}\p{{M}}]--[{UNSPACED}]])|(\d)", regex.V1)
_LETTER = regex.compile(r"[\p{L}\p{M}]")


def find_sensitive(vocabulary: Vocabulary, lexicon: Lexicon) -> dict[int, Hit]:
    """The hit of each sensitive token, in order of id."""
    written = _decoded(vocabulary)
    text = fold_joined(written, _BETWEEN_TOKENS)
    folded = text.split(_BETWEEN_TOKENS)
    matches: dict[int, list[Match]] = defaultdict(list)
    for token_id, match in _occurrences(text, lexicon):
        if _stands_right(match, folded[token_id], written[token_id]):
            matches[token_id].append(match)
    hits = {key: hit for key, found in matches.items() if (hit := choose_hit(found, folded[key]))}
    hits |= further_adverts(folded, matches, hits)
    return {key: _without_spelling(hits[key], folded[key]) for key in sorted(hits)}


def _decoded(vocabulary: Vocabulary) -> list[str]:
    """A character cut off at a token's edge becomes U+FFFD, which is no letter."""
    blob = np.frombuffer(vocabulary.blob.replace(_BETWEEN_TOKENS.encode(), b"\n"), np.uint8)
    parted = np.insert(blob, vocabulary.offsets[1:-1], ord(_BETWEEN_TOKENS))
    return parted.tobytes().decode("utf-8", "replace").split(_BETWEEN_TOKENS)


def _occurrences(tokens: str, lexicon: Lexicon) -> Iterator[tuple[int, Match]]:
    """Every term whose closed sides are at the ends of words, and the id of its token."""
    text = _BETWEEN_TOKENS + tokens + _BETWEEN_TOKENS
    points = code_points(text)
    inside = _inside_words(points)
    token_starts = np.flatnonzero(points == ord(_BETWEEN_TOKENS)) + 1
    terms = _by_spelling(lexicon, text)
    open_left = {key for key, same in terms.items() if any(term.open_left for term, _ in same)}
    found = [
        *find_spellings(text, np.flatnonzero(~inside), terms),
        *find_spellings(text, np.flatnonzero(inside), open_left),
    ]
    token_ids = np.searchsorted(token_starts, [start for start, _ in found], "right") - 1
    places = zip(found, token_ids.tolist(), token_starts[token_ids].tolist(), strict=True)
    for (start, spelling), token_id, offset in places:
        stop = start + len(spelling)
        for term, from_user in terms[spelling]:
            if (term.open_right or not inside[stop]) and (term.open_left or not inside[start]):
                yield token_id, Match(start - offset, stop - offset, term, from_user)


def _inside_words(points: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Whether each character carries on a run of digits, or of letters of a spaced script."""
    classes = np.zeros(points.max() + 1, np.uint8)
    classes[points] = 1
    for point in np.flatnonzero(classes).tolist():
        match = _WORD_CHARACTER.match(chr(point))
        classes[point] = (match and match.lastindex) or 0
    runs = classes[points]
    return (runs > 0) & (runs == np.roll(runs, 1))


def _by_spelling(lexicon: Lexicon, text: str) -> dict[str, list[tuple[Term, bool]]]:
    """The terms that count in this vocabulary, each with whether it is the user's."""
    witnesses = {term.witness for term in lexicon.built_in_terms}
    absent = {word for word in witnesses if word and f" {word}{_BETWEEN_TOKENS}" not in text}
    by_spelling = defaultdict(list)
    for terms, from_user in ((lexicon.user_terms, True), (lexicon.built_in_terms, False)):
        for term in terms:
            if term.witness not in absent:
                by_spelling[term.text].append((term, from_user))
    return by_spelling


def _stands_right(match: Match, folded: str, written: str) -> bool:
    start, stop, term, _ = match
    if term.place is Position.ANY:
        return True
    if term.place is Position.ALONE:
        return not _LETTER.search(folded[:start] + folded[stop:])
    after_break = start > 0 and not _LETTER.match(folded, start - 1)
    has_capital = written != written.lower()
    if term.place is Position.LOWER_CASE:
        return after_break and not has_capital
    return after_break or (has_capital and not written.isupper())  # "CUM" is in "DOCUMENT".


def _without_spelling(hit: Hit, folded: str) -> Hit:
    """Withhold a gloss that spells the token. The category's name is shown anyway, so it may."""
    word = regex.sub(r"^[\W_]+|[\W_]+$", "", folded) or folded.strip()
    spells_it = word in fold(hit.gloss).replace(hit.category, " ")
    return replace(hit, gloss=WITHHELD) if spells_it else hit
