"""Follow a BPE tokenizer's merges, one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import inf

Pair = tuple[str, str]


@dataclass(frozen=True)
class Merge:
    rank: float
    start: int
    """Where in the piece the pair begins, in characters."""
    pair: Pair

    @property
    def result(self) -> str:
        """The token that the merge makes."""
        return "".join(self.pair)


def apply_merges(piece: str, ranks: Mapping[Pair, float]) -> tuple[list[str], list[Merge]]:
    """The tokens that the merges make of a piece's characters, and the merges in order."""
    symbols, applied = list(piece), []
    while len(symbols) > 1:
        rank, at = min((ranks.get(pair, inf), at) for at, pair in enumerate(pairwise(symbols)))
        if rank == inf:
            break
        applied.append(Merge(rank, sum(map(len, symbols[:at])), (symbols[at], symbols[at + 1])))
        symbols[at : at + 2] = [applied[-1].result]
    return symbols, applied
