"""Find thousands of spellings in one long text at once.

Every start is extended a character at a time, all starts in one array, and dropped as soon as the
hash of what it has read is that of no spelling's beginning.
"""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

_BITS = 22
_MULTIPLIER = np.uint32(2654435761)  # Knuth's: it spreads small differences into the top bits.


def code_points(text: str) -> NDArray[np.uint32]:
    """Return the code point of each character of the text."""
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def find_spellings(
    text: str, starts: NDArray[np.intp], spellings: Collection[str]
) -> Iterator[tuple[int, str]]:
    """Each of `starts` at which one of `spellings` stands, and that spelling."""
    points, spelled = code_points(text), code_points("".join(spellings))
    lengths = np.array([*map(len, spellings)], np.intp)
    firsts = np.cumsum(lengths) - lengths
    read, wanted = np.zeros(len(starts), np.uint32), np.zeros(len(firsts), np.uint32)
    table = np.zeros(2**_BITS, np.bool_)

    def among(hashes: NDArray[np.uint32], known: NDArray[np.uint32]) -> NDArray[np.intp]:
        table[known >> 32 - _BITS] = True
        found = np.flatnonzero(table[hashes >> 32 - _BITS])
        table[known >> 32 - _BITS] = False
        return found

    for length in range(1, lengths.max(initial=0) + 1):
        longer = lengths >= length
        firsts, lengths = firsts[longer], lengths[longer]
        wanted = (wanted[longer] + spelled[firsts + length - 1]) * _MULTIPLIER
        read = (read + points.take(starts + length - 1, mode="clip")) * _MULTIPLIER
        alive = among(read, wanted)
        starts, read = starts[alive], read[alive]
        for start in starts[among(read, wanted[lengths == length])].tolist():
            found = text[start : start + length]
            if len(found) == length and found in spellings:  # Hashes collide.
                yield start, found
