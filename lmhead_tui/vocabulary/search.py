"""Find tokens by text, regular expression or id."""

import time

import numpy as np
import regex
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.table import TOKEN_END, Vocabulary

_PATIENCE_SECONDS = 3.0


def search_pattern(vocabulary: Vocabulary, pattern: str) -> NDArray[np.bool_]:
    """A mask of the tokens in whose exact text the regular expression is found."""
    try:
        search = regex.compile(pattern).search
    except (regex.error, RecursionError, OverflowError) as error:
        raise LmheadError(
            f"The search is not a regular expression: {error}. "
            "Put a backslash before a character such as ( [ * + ? to find it as it is."
        ) from error
    deadline = time.monotonic() + _PATIENCE_SECONDS
    found = np.zeros(len(vocabulary), bool)
    try:
        for token_id, text in enumerate(vocabulary.texts):
            # Only long tokens can make a pattern run away, and a timeout slows every call.
            patience = None if len(text) < 16 else max(deadline - time.monotonic(), 0.1)
            if search(text, timeout=patience):
                found[token_id] = True
    except TimeoutError as error:
        raise LmheadError("The search takes too long. Simplify its nested repeats.") from error
    return found


def search_typed(vocabulary: Vocabulary, query: str) -> NDArray[np.bool_]:
    """A mask for what is typed in a search box: `/regex/`, `#id`, or text in any letter case.

    Plain digits find both the id and the tokens that hold them.
    """
    if len(query) > 1 and query.startswith("/"):
        return search_pattern(vocabulary, query[1:].removesuffix("/"))
    typed_id = regex.fullmatch(r"(#?)([0-9]{1,9})", query)
    found = np.zeros(len(vocabulary), bool)
    if not (typed_id and typed_id[1]):
        found[_holding(vocabulary, query.replace("·", " ").casefold())] = True
    if typed_id and int(typed_id[2]) < len(found):
        found[int(typed_id[2])] = True
    return found


def _holding(vocabulary: Vocabulary, needle: str) -> NDArray[np.int32]:
    """Ids, with repeats. It runs at every key, where a loop over the tokens would lag."""
    folded, owners = vocabulary.folded_bytes
    first, *rest = needle.encode(errors="surrogatepass") or [TOKEN_END]
    places = np.flatnonzero(folded == first)
    for byte in rest:
        places = places[folded[places + 1] == byte] + 1
    return owners[places]
