"""The ids that tokens have once some are removed."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

JsonSlot = tuple[Any, str | int]
"""A JSON object or list, and the key under which it holds an id."""


class Numbering:
    """Kept tokens stay in order and close up. So do ids past the head's last row."""

    def __init__(self, rows: int, removed: Iterable[int]) -> None:
        self.rows = rows
        self.removed = frozenset(removed)
        self.new_rows = rows - len(self.removed)
        self._ascending = sorted(self.removed)

    def new(self, old: int) -> int:
        """The new id of a kept token, which is also how many are kept of the first `old`."""
        return old - bisect_left(self._ascending, old)

    def renumber(self, places: Iterable[JsonSlot]) -> None:
        """Replace the old id at each place with the new one."""
        for holder, key in places:
            holder[key] = self.new(holder[key])

    def of_names(self, ids: dict[str, int]) -> dict[str, int]:
        """Renumber a map from names to ids, and drop the removed tokens."""
        return {name: self.new(old) for name, old in ids.items() if old not in self.removed}

    def old_to_new(self) -> list[int | None]:
        """Return each old row's new id, or None for one that is removed."""
        return [None if old in self.removed else self.new(old) for old in range(self.rows)]

    def kept(self) -> list[int]:
        """The old id of each new row."""
        return [old for run in self.runs() for old in run]

    def runs(self) -> Iterator[range]:
        """The stretches of consecutive kept rows."""
        edges = pairwise([-1, *self._ascending, self.rows])
        return (range(after + 1, before) for after, before in edges if before > after + 1)


def id_slots(holder: Any, key: str | int) -> Iterator[JsonSlot]:
    """The place of each whole number at `holder[key]`, however deep in lists and objects."""
    value = holder[key]
    if type(value) is int:
        yield holder, key
    elif isinstance(value, list | dict):
        for inner in range(len(value)) if isinstance(value, list) else value:
            yield from id_slots(value, inner)
