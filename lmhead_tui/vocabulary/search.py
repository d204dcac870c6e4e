"""Find tokens by text, regular expression or id."""

import math
import time

import numpy as np
import regex
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.table import TOKEN_END, Vocabulary

MOST_PATTERN_CHARACTERS = 1000
_MOST_REPEATS = 10_000
_TOKEN_SECONDS, _PATIENCE_SECONDS = 0.5, 4.0
_REPEATED_GROUP = regex.compile(r"\)[*+{]|\(\?[^:=!<i]|\(\?i\w|\\g")
"""It also finds a group that calls itself, and flags that could hide a repeat."""
_COUNTED_REPEAT = regex.compile(r"\{[\s,]*([0-9][0-9\s]*)")


def search_pattern(vocabulary: Vocabulary, pattern: str) -> NDArray[np.bool_]:
    """A mask of the tokens in whose exact text the regular expression is found.

    Slashes round the pattern are dropped, as in /a|b/. Write [/] for a slash at either end.
    """
    in_slashes = regex.fullmatch(r"(?s)/(.+)/", pattern)
    return _matching(
        vocabulary, in_slashes[1] if in_slashes and in_slashes[1].strip("/") else pattern
    )


def _matching(vocabulary: Vocabulary, pattern: str) -> NDArray[np.bool_]:
    search, found = _compiled(pattern).search, np.zeros(len(vocabulary), bool)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # A timeout makes a call several times slower, so a tame pattern on a short token has none.
    tame = not _REPEATED_GROUP.search(pattern) and sum(map(pattern.count, "*+?{|")) <= 6
    try:
        for token_id, text in enumerate(vocabulary.texts):
            if search(text, timeout=None if tame and len(text) < 16 else _TOKEN_SECONDS):
                found[token_id] = True
            if time.monotonic() > deadline:
                raise TimeoutError
    except TimeoutError as error:
        raise LmheadError("The search takes too long. Simplify its nested repeats.") from error
    return found


def _compiled(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > MOST_PATTERN_CHARACTERS:
        raise LmheadError(f"A search may have up to {MOST_PATTERN_CHARACTERS:,} characters.")
    # Compiling writes out each counted repeat, so nested ones multiply, and no timeout stops it.
    counts = [int("".join(count.split())) for count in _COUNTED_REPEAT.findall(pattern)]
    if math.prod(filter(None, counts)) > _MOST_REPEATS:
        raise LmheadError(
            f"The search's repeat counts multiply to over {_MOST_REPEATS:,}. Use + instead."
        )
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise LmheadError(
            f"The search is not a regular expression: {error}. "
            "Put a backslash before a character such as ( [ * + ? to find it as it is."
        ) from error


def search_typed(vocabulary: Vocabulary, query: str) -> NDArray[np.bool_]:
    """A mask for what is typed in a search box: `/regex/`, `#id`, or text in any letter case.

    Plain digits find both the id and the tokens that hold them.
    """
    if len(query) > 1 and query.startswith("/"):
        return _matching(vocabulary, query[1:].removesuffix("/"))
    typed_id = regex.fullmatch(r"(#?)([0-9]{1,9})", query)
    found = np.zeros(len(vocabulary), bool)
    if not (typed_id and typed_id[1]):
        found[_holding(vocabulary, query.replace("·", " ").casefold())] = True
    if typed_id and int(typed_id[2]) < len(found):
        found[int(typed_id[2])] = True
    return found


def _holding(vocabulary: Vocabulary, needle: str) -> NDArray[np.int32]:
    """Return the ids, with repeats, of the tokens that hold the text.

    It is vectorised because it runs at every key press.
    """
    folded, owners = vocabulary.folded_bytes
    first, *rest = needle.encode(errors="surrogatepass") or [TOKEN_END]
    places = np.flatnonzero(folded == first)
    for byte in rest:
        places = places[folded[places + 1] == byte] + 1
    return owners[places]
