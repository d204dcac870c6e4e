"""Find pieces of words that training seldom shows, because a longer token absorbs them.

"waukee" is nearly always merged into " Milwaukee", and " enthus" into " enthusi".
"""

import numpy as np

from lmhead_tui.detect.glitch.scale import Values
from lmhead_tui.vocabulary.table import Vocabulary

_ZIPF_EXPONENT = 1.3
"""BPE numbers its merges from the commonest down. A count falls as about this power of the id."""
_SHORTEST_PIECE = 4
"""In bytes. Shorter ones have many uses."""
_SOME_SHARE, _WHOLE_SHARE = 0.4, 0.8


def absorption(vocabulary: Vocabulary) -> Values:
    """(V,), from 0 for a token that is common alone to 1 for one that longer tokens absorb."""
    tokens = vocabulary.tokens
    learned = vocabulary.is_kind("text", "byte", "unreachable") & ~vocabulary.added
    ids = {tokens[one]: one for one in np.flatnonzero(learned).tolist()}
    merges = []
    for word, word_id in ids.items():
        # Most formats keep no merges, so take the two oldest tokens that spell the word.
        merge, newest = None, word_id
        for cut in range(1, len(word) if len(word) > _SHORTEST_PIECE else 0):
            left = ids.get(word[:cut], newest)
            if left < newest and (right := ids.get(word[cut:], newest)) < newest:
                merge, newest = (left, right, word_id), max(left, right)
        if merge:
            merges.append(merge)
    table = np.array(merges, np.intp).reshape(-1, 3)
    parts, words = table[:, :2], table[:, 2:]
    shares = np.bincount(parts.ravel(), ((parts / words) ** _ZIPF_EXPONENT).ravel(), len(tokens))
    long = np.diff(vocabulary.offsets) >= _SHORTEST_PIECE
    return np.interp(shares * long, (_SOME_SHARE, _WHOLE_SHARE), (0, 1))
