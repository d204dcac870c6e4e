"""Questions asked at the foot of the screen.

Textual's Input would send a stored note's control characters to the terminal, and takes its keys
through a queue, so that those typed ahead would be run as commands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from lmhead_tui.tui.text import CURSOR, DIM, KEY, PLAIN, Line, line, wrapped
from lmhead_tui.vocabulary.literal import literal


@dataclass
class Field:
    label: str
    value: str = ""
    hint: str = ""
    choices: Sequence[str] = ()
    """If any are given, the value is one of them, and left and right choose."""
    caret: int = field(init=False)

    def __post_init__(self) -> None:
        self.value = self.value or next(iter(self.choices), "")
        self.caret = len(self.value)

    def insert(self, text: str) -> None:
        if not self.choices:
            self._replace(self.caret, self.caret, text)
        elif text == " ":
            self.press("right")
        elif starting := [
            c for c in self._choices_from_next() if c.lower().startswith(text.lower())
        ]:
            self.value = starting[0]

    def press(self, key: str) -> None:
        if self.choices:
            if key in ("left", "right"):
                self.value = self._choices_from_next()[0 if key == "right" else -2]
            return
        caret, end = self.caret, len(self.value)
        word = self.value[:caret].rstrip().rfind(" ") + 1
        moves = {"left": caret - 1, "right": caret + 1, "home": 0, "ctrl+a": 0, "end": end}
        moves["ctrl+e"] = end
        cuts = {"backspace": caret - 1, "delete": caret + 1, "ctrl+u": 0, "ctrl+k": end}
        cuts["ctrl+w"] = word
        if key in moves:
            self.caret = min(max(moves[key], 0), end)
        elif key in cuts:
            self._replace(max(min(caret, cuts[key]), 0), max(caret, cuts[key]), "")

    def draw(self, width: int, active: bool) -> Line:
        if self.choices:
            return line(("‹ ", DIM), (self.value, CURSOR if active else PLAIN), (" ›", DIM))
        if not active:
            return line(literal(self.value))
        before = literal(self.value[: self.caret][-width:])
        while before and cell_len(before) >= width - 1:
            before = before[1:]
        under, after = self.value[self.caret : self.caret + 1], self.value[self.caret + 1 :]
        return line(before, (literal(under) or " ", CURSOR), literal(after))

    def _choices_from_next(self) -> list[str]:
        place = self.choices.index(self.value) + 1
        return [*self.choices[place:], *self.choices[:place]]

    def _replace(self, start: int, stop: int, text: str) -> None:
        self.value = self.value[:start] + text + self.value[stop:]
        self.caret = start + len(text)


@dataclass
class Form:
    fields: Sequence[Field]
    submit: Callable[..., None]
    """Takes each field's value."""
    changed: Callable[..., None] | None = None
    """The same, as the user types."""
    cancelled: Callable[[], None] | None = None
    place: int = 0

    @property
    def values(self) -> list[str]:
        return [one.value for one in self.fields]

    def edit(self, key: str, text: str | None) -> None:
        before = self.values
        if text:
            self.fields[self.place].insert(text)
        elif key in ("tab", "down", "shift+tab", "up"):
            self.place = (self.place + (1 if key in ("tab", "down") else -1)) % len(self.fields)
        else:
            self.fields[self.place].press(key)
        if self.changed and self.values != before:
            self.changed(*self.values)

    def draw(self, width: int) -> list[Line]:
        indent = max(len(one.label) for one in self.fields) + 2
        lines = [
            line(
                (f"{one.label}:".ljust(indent), KEY if place == self.place else DIM),
                one.draw(max(width - indent, 2), place == self.place),
            )
            for place, one in enumerate(self.fields)
        ]
        keys = "Enter accepts, " + "Tab moves, " * (len(self.fields) > 1) + "Esc cancels."
        return lines + wrapped(f"{self.fields[self.place].hint} {keys}".strip(), width, DIM)
