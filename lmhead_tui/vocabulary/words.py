"""Rank lists of tokens, such as topics or poles, by the words that someone typed."""

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.search import search_typed
from lmhead_tui.vocabulary.table import Vocabulary

MOST_WORDS, MOST_CHARACTERS = 100, 2000
_SEPARATORS = str.maketrans(",;，、", "    ")
_QUOTES = "\"'“”‘’"
_OTHER_CASE = 0.5
_HALVING_RANK = 20


def split_words(query: str) -> list[str]:
    """Split a query at spaces and commas, unless that leaves nothing. A `/regex/` stays whole."""
    query = query.strip()
    words = [query] if query.startswith("/") else query.translate(_SEPARATORS).split()
    words = [word.strip(_QUOTES) or word for word in words] or query.split()
    if not 0 < len(words) <= MOST_WORDS or len(query) > MOST_CHARACTERS:
        raise LmheadError(
            f"A search has from 1 to {MOST_WORDS} words and at most {MOST_CHARACTERS:,} "
            'characters, as in "Monday Tuesday".'
        )
    return list(dict.fromkeys(words))


def word_matches(vocabulary: Vocabulary, word: str) -> NDArray[np.float32]:
    """(V,) 1 for the tokens that are the word, less in another case, and 0 for the rest.

    If no token is the whole word, those that hold it count. So do `#id` and `/regex/`.
    """
    holding = search_typed(vocabulary, word)
    bare = word.replace("·", " ").strip()
    short = np.diff(vocabulary.offsets) <= 2 * len(bare.encode(errors="replace")) + 2
    matches = np.zeros(len(vocabulary), np.float32)
    for token_id in np.flatnonzero(holding & short).tolist():
        text = vocabulary.text_of(token_id).strip()
        if text.casefold() == bare.casefold():
            matches[token_id] = 1 if text == bare else _OTHER_CASE
    return matches if matches.any() else holding.astype(np.float32)


def rank_by_words(
    vocabulary: Vocabulary,
    query: str,
    ids: NDArray[np.int32],
    lists: NDArray[np.int64],
    ranks: NDArray[np.int64],
) -> NDArray[np.int64]:
    """The lists that hold any of the words: those with the most first, then the highest placed.

    The arrays run in parallel: token `ids[i]` stands at place `ranks[i]` of list `lists[i]`.
    """
    held, standing = np.zeros((2, lists.max(initial=-1) + 1))
    for word in split_words(query):
        matches = word_matches(vocabulary, word)[ids]
        at = np.flatnonzero(matches)
        best = np.zeros(len(held))
        np.maximum.at(best, lists[at], matches[at] / (1 + ranks[at] / _HALVING_RANK))
        held += best > 0
        standing += best
    return np.lexsort((-standing, -held))[: np.count_nonzero(held)]


def vectors_with_words(
    vocabulary: Vocabulary, query: str, pole_ids: NDArray[np.int32]
) -> NDArray[np.int64]:
    """From poles (n, 2, k), the vectors that hold any of the words, by their better pole."""
    poles, ranks = np.divmod(np.arange(pole_ids.size), pole_ids.shape[2])
    vectors = rank_by_words(vocabulary, query, pole_ids.ravel(), poles, ranks) // 2
    return vectors[np.sort(np.unique(vectors, return_index=True)[1])]
