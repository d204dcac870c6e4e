"""Name a few of many in a message."""

from collections.abc import Collection
from itertools import islice

_NAMED = 5


def some_ids(ids: Collection[int]) -> str:
    """As in "id 4" and "ids 1, 2, 3, 4, 5 and 20 more"."""
    return f"{'id' if len(ids) == 1 else 'ids'} {some_of(ids)}"


def some_of(items: Collection[object]) -> str:
    named = ", ".join(map(str, islice(items, _NAMED)))
    return named if len(items) <= _NAMED else f"{named} and {len(items) - _NAMED:,} more"
