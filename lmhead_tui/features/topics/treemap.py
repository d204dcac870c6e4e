"""Cut a rectangle into tiles whose areas follow some weights, for the terminal and for figures."""

from collections.abc import Sequence
from typing import NamedTuple


class Tile(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


def tiles(
    weights: Sequence[float], whole: Tile, shape: float, least_height: float = 0
) -> list[Tile]:
    """Give a tile for each positive weight, in rows that read like lines of text.

    A row takes as many tiles as brings them nearest to `shape` times as wide as they are high,
    and more if that leaves it, or the rest, lower than `least_height`.
    """
    width, height = whole.right - whole.left, whole.bottom - whole.top
    scale = width * height / (sum(weights) or 1)
    waiting, top, placed = [weight * scale for weight in weights], whole.top, []

    def misshape(count: int) -> float:
        row = waiting[:count]
        ratios = [area / (sum(row) / width) ** 2 / shape for area in row]
        return sum(max(ratio, 1 / ratio) for ratio in ratios) / count

    def is_low(count: int) -> bool:
        return min(sum(waiting[:count]), sum(waiting[count:])) < least_height * width

    while waiting:
        count = 1
        while count < len(waiting) and (is_low(count) or misshape(count + 1) <= misshape(count)):
            count += 1
        row, waiting = waiting[:count], waiting[count:]
        left, bottom = whole.left, top + sum(row) / width
        for area in row:
            right = left + width * area / sum(row)
            placed.append(Tile(left, top, right, bottom))
            left = right
        top = bottom
    return placed
