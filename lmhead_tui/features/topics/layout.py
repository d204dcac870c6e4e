"""Put related topics side by side, in the list and on the map."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

# Added to the cosine of two topics of one group, so that each group keeps to a region of the map.
_SAME_GROUP = 0.25
_NEIGHBOURS, _STRANGERS = 8, 12
_STEPS = 200
_REPULSION = 1.5
_EVENNESS = 0.6
_OPENING = 10


def likeness(axes: NDArray[np.float32], scales: NDArray[np.float32]) -> NDArray[np.float32]:
    """(n, n) cosines of the topics among the head's own rows, where related ones lie closest."""
    directions = axes * scales
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions @ directions.T


def list_order(
    cosines: NDArray[np.float32], groups: NDArray[np.uint8], vcs: NDArray[np.float32]
) -> NDArray[np.int64]:
    """By group, and within a group by the leaves of a tree that joins the most alike first.

    The tree's ends are its oddest topics, so a group opens at its most coherent stretch instead.
    """
    order = np.argsort(groups, kind="stable")
    for group in np.unique(groups):
        topics = np.flatnonzero(groups == group)
        if len(topics) > 2:
            topics = topics[_leaves(cosines[np.ix_(topics, topics)])]
            stretches = sliding_window_view(vcs[topics], min(_OPENING, len(topics)))
            order[groups[order] == group] = np.roll(topics, -np.median(stretches, 1).argmax())
    return order


def _leaves(cosines: NDArray[np.float32]) -> list[int]:
    """Two branches are joined by their most alike ends.

    scipy's optimal order takes seconds, and holds the GIL, which would freeze the screen.
    """
    tree = linkage(squareform(1 - cosines, checks=False).clip(0), "average")
    branches = [[leaf] for leaf in range(len(cosines))]
    for left, right in tree[:, :2].astype(int).tolist():
        one, other = branches[left], branches[right]
        ways = [(first, second) for first in (one, one[::-1]) for second in (other, other[::-1])]
        first, second = max(ways, key=lambda way: cosines[way[0][-1], way[1][0]])
        branches.append(first + second)
    return branches[-1]


def map_positions(cosines: NDArray[np.float32], groups: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(n, 2) from 0 to 1, for topics in the order of the list.

    They start around a circle. Then, much as in UMAP (McInnes and others, arXiv:1802.03426),
    each is drawn to the topics most like it and pushed away from others drawn at random.
    """
    count = len(groups)
    if count < 2:
        return np.full((count, 2), 0.5, np.float32)
    ties = cosines + np.float32(_SAME_GROUP) * (groups[:, None] == groups)
    np.fill_diagonal(ties, -np.inf)
    most = min(_NEIGHBOURS, count - 1)
    neighbours = np.argpartition(-ties, most - 1, axis=1)[:, :most]
    random = np.random.default_rng(0)
    # A place is a complex number.
    places = 5 * np.sqrt(random.uniform(0.2, 1, count)) * np.exp(2j * np.pi * np.r_[:count] / count)
    for rate in np.linspace(0.3, 0.005, _STEPS):
        near = places[neighbours] - places[:, None]
        far = places[random.integers(count, size=(count, _STRANGERS))] - places[:, None]
        pull = near / (1 + np.abs(near) ** 2)
        push = far / ((0.05 + np.abs(far) ** 2) * (1 + np.abs(far) ** 2))
        places += rate * (pull.sum(1) - _REPULSION * push.sum(1))
    flat = _in_unit_square(np.stack([places.real, places.imag], 1))
    return _in_unit_square(flat + _EVENNESS * (_spread_evenly(flat) - flat))


def _in_unit_square(places: NDArray[np.floating]) -> NDArray[np.float32]:
    places = places - places.min(0)
    return np.asarray(places / places.max(0).clip(1e-9), np.float32)


def _spread_evenly(places: NDArray[np.float32], axis: int = 0) -> NDArray[np.float32]:
    """Over the unit square, by halving across and down in turn. Tight islands hide their topics."""
    spread = np.full_like(places, 0.5)
    if len(places) > 1:
        done = 0
        for half in np.array_split(np.argsort(places[:, axis], kind="stable"), 2):
            spread[half] = _spread_evenly(places[half], 1 - axis)
            spread[half, axis] = (done + len(half) * spread[half, axis]) / len(places)
            done += len(half)
    return spread
