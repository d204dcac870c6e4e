"""Counts, figures and headings in words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

_NAMED = 5


@dataclass(frozen=True)
class Numeric:
    """The heading of a column of numbers, which is aligned right."""

    title: str

    def __str__(self) -> str:
        return self.title


Heading = str | Numeric


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in "1 token" and "1,200 tokens"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def figure(value: float | None, form: str = ".2f") -> str:
    """Format a number, or write a dash for None and for NaN."""
    return "-" if value is None or value != value else format(value, form)


def ratio(value: float) -> str:
    """Write a ratio to two digits or a whole number, as in "×1.5", "×120" and "÷8"."""
    sign, times = ("×", value) if value >= 1 else ("÷", 1 / value)
    return f"{sign}{times:,.0f}" if times >= 10 else f"{sign}{times:.1f}".removesuffix(".0")


def moment(time: str) -> str:
    """Write a stored time for people, as in "2025-01-31 at 09:30:00 UTC"."""
    return time.replace("T", " at ").replace("+00:00", " UTC")


def some_ids(ids: Collection[int]) -> str:
    """Name the first few ids, as in "id 4" and "ids 1, 2, 3, 4, 5 and 20 more"."""
    return f"{'id' if len(ids) == 1 else 'ids'} {some_of(ids)}"


def some_of(items: Collection[object]) -> str:
    """Name the first few items, and count the rest."""
    named = ", ".join(map(str, islice(items, _NAMED)))
    return named if len(items) <= _NAMED else f"{named} and {len(items) - _NAMED:,} more"


def listed(parts: Sequence[str], word: str = "and") -> str:
    """Join the parts into a list, as in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
