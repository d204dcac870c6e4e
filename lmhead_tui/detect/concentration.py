"""Poles that hold more tokens of one sensitive category than chance would put there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SIDES: tuple[Literal["positive", "negative"], ...] = ("positive", "negative")
SIGNIFICANCE = 0.01
_FEWEST = 3


@dataclass(frozen=True)
class Concentration:
    vector: int
    pole: Literal["positive", "negative"]
    category: str
    count: int
    depth: int
    """How many of the pole's tokens were looked at."""
    p_value: float
    """The chance of as many in any pole, for any category (Bonferroni)."""


def find_concentrations(
    pole_ids: NDArray[np.int32], categories: Mapping[int, str], rows: int
) -> list[Concentration]:
    """From poles (n, 2, k) and each sensitive token's category. Least likely by chance first."""
    depth = pole_ids.shape[2]
    names = sorted(set(categories.values()))
    tests = 2 * len(pole_ids) * len(names)
    found = []
    for name in names:
        members = np.zeros(rows, bool)
        members[[token_id for token_id, category in categories.items() if category == name]] = True
        counts = members[pole_ids].sum(2)
        chances = tests * _tails(rows, int(members.sum()), depth)[counts]
        for vector, side in np.argwhere((counts >= _FEWEST) & (chances < SIGNIFICANCE)).tolist():
            count, chance = int(counts[vector, side]), float(chances[vector, side])
            found.append(Concentration(vector, SIDES[side], name, count, depth, chance))
    return sorted(found, key=lambda one: (one.p_value, one.vector))


def _tails(rows: int, members: int, depth: int) -> NDArray[np.float64]:
    """The chance that `depth` random rows hold at least 0, 1, ... `depth` members."""
    ways = [math.comb(members, n) * math.comb(rows - members, depth - n) for n in range(depth + 1)]
    total = math.comb(rows, depth)
    return np.cumsum([count / total for count in reversed(ways)])[::-1]
