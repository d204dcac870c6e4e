"""Gather similar tokens into groups that can be read at a glance."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform


def similar_groups(centred_rows: NDArray[np.float32], most: int) -> list[list[int]]:
    """Positions in `centred_rows` (n, d), in groups of at most `most`, earliest member first.

    Ward's tree is cut into its largest branches that fit, and neighbouring branches are packed
    together while there is room, so that few groups are nearly empty.
    """
    count = len(centred_rows)
    if count < 2:
        return [[0]] * count
    unit = centred_rows / np.linalg.norm(centred_rows, axis=1, keepdims=True).clip(1e-30)
    distances = np.sqrt((2 - 2 * unit @ unit.T).clip(0))
    branches = [[[position]] for position in range(count)]
    for left, right in linkage(squareform(distances, checks=False), "ward")[:, :2].astype(int):
        branches.append(_packed(branches[left], branches[right], most))
        branches[left] = branches[right] = []
    return sorted(branches[-1], key=min)


def _packed(left: list[list[int]], right: list[list[int]], most: int) -> list[list[int]]:
    """Two branches' groups, with the smallest of each joined if they fit in one."""
    one, other = min(left, key=len), min(right, key=len)
    if len(one) + len(other) > most:
        return left + right
    return [*(group for group in left + right if group not in (one, other)), one + other]
