"""Questions asked at the foot of the screen.

Textual's Input would send a stored note's control characters to the terminal, and takes its keys
through a queue, so that those typed ahead would be run as commands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from lmhead_tui.tui.text import BOLD, CURSOR, DIM, KEY, Line, line, width_of, wrapped
from lmhead_tui.tui.widgets.menu import Menu
from lmhead_tui.vocabulary.literal import literal

_LONGEST_MENU = 14


@dataclass
class Field:
    """One line of a form: either text to type, or a choice among a few words."""

    label: str
    value: str = ""
    hint: str = ""
    choices: Sequence[str] = ()
    """If any are given, the value is one of them, and left and right choose."""
    placeholder: str = ""
    """Shown dimmed while the field is empty: the value that an empty field stands for."""
    caret: int = field(init=False)

    def __post_init__(self) -> None:
        self.value = self.value or next(iter(self.choices), "")
        self.caret = len(self.value)

    def insert(self, text: str) -> None:
        """Type text at the caret. Among choices, pick the next that starts with the text."""
        if not self.choices:
            self._replace(self.caret, self.caret, text)
        elif text == " ":
            self.press("right")
        elif starting := [
            c for c in self._choices_from_next() if c.lower().startswith(text.lower())
        ]:
            self.value = starting[0]

    def press(self, key: str) -> None:
        """Answer a key that moves the caret, deletes text or changes the choice."""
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

    def draw(self, width: int, active: bool) -> list[Line]:
        """Draw the text with its caret, or all the choices with the chosen one in brackets."""
        if self.choices:
            return self._draw_choices(width, active)
        if not self.value:
            return [line((" " * active, CURSOR), (literal(self.placeholder), DIM))]
        if not active:
            return [line(literal(self.value))]
        before = literal(self.value[: self.caret][-width:])
        while before and cell_len(before) >= width - 1:
            before = before[1:]
        under, after = self.value[self.caret : self.caret + 1], self.value[self.caret + 1 :]
        return [line(before, (literal(under) or " ", CURSOR), literal(after))]

    def _draw_choices(self, width: int, active: bool) -> list[Line]:
        rows: list[Line] = [[]]
        for choice in self.choices:
            chosen = f"[{choice}]", CURSOR if active else BOLD
            drawn = line(chosen if choice == self.value else (f" {choice} ", DIM), " ")
            if rows[-1] and width_of(rows[-1] + drawn) > width:
                rows.append([])
            rows[-1] += drawn
        return rows

    def _choices_from_next(self) -> list[str]:
        place = self.choices.index(self.value) + 1
        return [*self.choices[place:], *self.choices[:place]]

    def _replace(self, start: int, stop: int, text: str) -> None:
        self.value = self.value[:start] + text + self.value[stop:]
        self.caret = start + len(text)


@dataclass
class Form:
    """Fields that Tab moves between, under an optional menu that up and down move through."""

    fields: Sequence[Field]
    submit: Callable[..., None]
    """Takes each field's value."""
    changed: Callable[..., None] | None = None
    """The same, as the user types."""
    cancelled: Callable[[], None] | None = None
    menu: Menu | None = None
    place: int = 0

    @property
    def values(self) -> list[str]:
        """The value of each field."""
        return [one.value for one in self.fields]

    def edit(self, key: str, text: str | None) -> None:
        """Answer a key, or typed or pasted text."""
        before = self.values
        if text:
            self.fields[self.place].insert(text)
        elif self.menu and (key in ("down", "up") or ("tab" in key and len(self.fields) == 1)):
            self.menu.move(1 if key in ("down", "tab") else -1)
        elif key in ("tab", "down", "shift+tab", "up"):
            self.place = (self.place + (1 if key in ("tab", "down") else -1)) % len(self.fields)
        else:
            self.fields[self.place].press(key)
        if self.changed and self.values != before:
            self.changed(*self.values)

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the fields and their help, under as much of the menu as `height` leaves room for."""
        indent, lines = max(len(one.label) for one in self.fields) + 2, []
        for place, one in enumerate(self.fields):
            active = place == self.place
            labels = iter([f"{one.label}:"])
            lines += [
                line((next(labels, "").ljust(indent), KEY if active else DIM), row)
                for row in one.draw(max(width - indent, 2), active)
            ]
        current = self.fields[self.place]
        keys = [
            *["↑↓ choose"] * bool(self.menu),
            *["←→ choose"] * bool(current.choices),
            *["Tab moves"] * (len(self.fields) > 1),
            "Enter accepts, Esc cancels.",
        ]
        lines += wrapped(f"{current.hint} {', '.join(keys)}".strip(), width, DIM)
        most = max(min(height - len(lines) - 3, _LONGEST_MENU), 1)
        return (self.menu.draw(width, most) if self.menu else []) + lines
