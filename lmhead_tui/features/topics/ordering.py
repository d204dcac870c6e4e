"""Put related topics side by side, in the list."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

_OPENING = 10


def likeness(axes: NDArray[np.float32], scales: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give the (n, n) cosines of the topics among the head's own rows, before whitening."""
    directions = axes * scales
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions @ directions.T


def list_order(
    cosines: NDArray[np.float32], themes: NDArray[np.uint8], vcs: NDArray[np.float32]
) -> NDArray[np.int64]:
    """Order by theme, and within a theme by the leaves of a tree that joins the most alike first.

    The tree's ends are its oddest topics, so a theme opens at its most coherent stretch instead.
    """
    order = np.argsort(themes, kind="stable")
    for theme in np.unique(themes):
        topics = np.flatnonzero(themes == theme)
        if len(topics) > 2:
            topics = topics[_leaves(cosines[np.ix_(topics, topics)])]
            stretches = sliding_window_view(vcs[topics], min(_OPENING, len(topics)))
            order[themes[order] == theme] = np.roll(topics, -np.median(stretches, 1).argmax())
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
