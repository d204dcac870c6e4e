"""Lists of tokens that hold more of one sensitive category than chance would put there."""

import math
from collections.abc import Callable, Mapping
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
    """The chance of so many in any pole for any category, with Bonferroni's correction."""


@dataclass(frozen=True)
class Gathering:
    place: int
    """The index of the list."""
    category: str
    count: int
    p_value: float


def find_concentrations(
    pole_ids: NDArray[np.int32], categories: Mapping[int, str], rows: int
) -> list[Concentration]:
    """Find the concentrations in poles (n, 2, k), those least likely by chance first."""
    depth = pole_ids.shape[2]
    depths = np.full(2 * len(pole_ids), depth)
    found = gatherings(lambda mask: mask[pole_ids].sum(2).ravel(), depths, categories, rows)
    return [
        Concentration(g.place // 2, SIDES[g.place % 2], g.category, g.count, depth, g.p_value)
        for g in found
    ]


def gatherings(
    count_in: Callable[[NDArray[np.bool_]], NDArray[np.int64]],
    depths: NDArray[np.int64],
    categories: Mapping[int, str],
    rows: int,
) -> list[Gathering]:
    """Find the lists, of `depths` tokens each, that a category crowds, least likely first.

    `count_in` takes a mask over all ids, and says how many of each list's tokens are in it.
    """
    names = sorted(set(categories.values()))
    tests = len(depths) * len(names)
    found = []
    for name in names:
        members = np.zeros(rows, bool)
        members[[token_id for token_id, category in categories.items() if category == name]] = True
        counts, total = count_in(members), int(members.sum())
        for place in np.flatnonzero(counts >= _FEWEST).tolist():
            count = int(counts[place])
            chance = tests * _chance_of_at_least(count, int(depths[place]), total, rows)
            if chance < SIGNIFICANCE:
                found.append(Gathering(place, name, count, chance))
    return sorted(found, key=lambda one: (one.p_value, one.place))


def _chance_of_at_least(count: int, depth: int, members: int, rows: int) -> float:
    """Return the chance that `depth` random rows hold at least `count` members (hypergeometric)."""
    ways = sum(
        math.comb(members, held) * math.comb(rows - members, depth - held)
        for held in range(count, min(depth, members) + 1)
    )
    return ways / math.comb(rows, depth)
