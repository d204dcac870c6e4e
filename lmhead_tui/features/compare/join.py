"""Which rows of two heads stand for the same token."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.vocabulary.table import Vocabulary

ABSENT = -1


@dataclass(frozen=True, eq=False)
class Shared:
    """One head's part in a join. A token's place in the join is the same for both heads."""

    ids: NDArray[np.int64]
    """(m,) the id at each place."""
    places: NDArray[np.int64]
    """(V,) the place of each id, or ABSENT."""


def join_vocabularies(a: Vocabulary, b: Vocabulary) -> tuple[Shared, Shared]:
    """Pair tokens by their exact bytes, in A's order. Padding has no bytes, so it pairs by id."""
    pairs = [
        pair
        for token, in_a in a.ids_by_bytes.items()
        if (in_b := b.ids_by_bytes.get(token))
        for pair in _pair_spellings(a, in_a, b, in_b)
    ]
    blank_a, blank_b = (np.flatnonzero(np.diff(one.offsets) == 0) for one in (a, b))
    pairs += [(row, row) for row in np.intersect1d(blank_a, blank_b).tolist()]
    ids_a, ids_b = np.array(sorted(pairs), np.int64).reshape(-1, 2).T.copy()
    return _shared(ids_a, len(a)), _shared(ids_b, len(b))


def _pair_spellings(
    a: Vocabulary, in_a: list[int], b: Vocabulary, in_b: list[int]
) -> Iterator[tuple[int, int]]:
    """Pair the ids of a token that a vocabulary has twice, with those of the same kind first."""
    if len(in_a) == len(in_b) == 1:
        yield in_a[0], in_b[0]
        return
    left, free = [], list(in_b)
    for id_a in in_a:
        alike = [id_b for id_b in free if b.kind_codes[id_b] == a.kind_codes[id_a]]
        if alike:
            free.remove(alike[0])
            yield id_a, alike[0]
        else:
            left.append(id_a)
    yield from zip(left, free, strict=False)


def _shared(ids: NDArray[np.int64], rows: int) -> Shared:
    places = np.full(rows, ABSENT, np.int64)
    places[ids] = np.arange(len(ids))
    return Shared(ids, places)
