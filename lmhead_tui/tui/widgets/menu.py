"""A list to choose from, shown above a form."""

from collections.abc import Sequence
from dataclasses import dataclass

from lmhead_tui.tui.text import CURSOR, DIM, KEY, Line, fit, line, restyled, spread


@dataclass(frozen=True)
class Item:
    """One line of a menu. Its texts are literal already."""

    value: str
    label: str
    note: str = ""
    key: str = ""
    """The key that does the same without the menu."""


class Menu:
    """Items of which one is chosen. Up and down move the choice."""

    def __init__(self, items: Sequence[Item], empty: str = "") -> None:
        self.empty = empty
        self.show(items)

    @property
    def chosen(self) -> str | None:
        """The chosen item's value, or None if the menu is empty."""
        return self.items[self._place].value if self.items else None

    def show(self, items: Sequence[Item]) -> None:
        """Replace the items, and choose the first."""
        self.items, self._place = items, 0

    def choose(self, value: str) -> None:
        """Choose the item that has this value."""
        self._place = [item.value for item in self.items].index(value)

    def move(self, places: int) -> None:
        """Move the choice down, or up for a negative number. It wraps at the ends."""
        self._place = (self._place + places) % max(len(self.items), 1)

    def draw(self, width: int, most: int) -> list[Line]:
        """Draw a rule and up to `most` items, which include the chosen one."""
        first = self._place // most * most
        shown = self.items[first : first + most]
        count = f" {self._place + 1}/{len(self.items)} ─" * (len(self.items) > most)
        lines = [line((count.rjust(width, "─"), DIM))]
        indent = max((len(item.label) for item in self.items), default=0) + 2
        for place, item in enumerate(shown, first):
            is_chosen = place == self._place
            left = line("› " if is_chosen else "  ", item.label.ljust(indent), (item.note, DIM))
            text = spread(left, line((item.key, KEY), " "), min(width, 100))
            lines.append(restyled(text, CURSOR) if is_chosen else text)
        return lines if shown else [*lines, fit(line(("  " + self.empty, DIM)), width)]
