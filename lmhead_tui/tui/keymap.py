"""Every key, with its name and its help, and the user's changes to them.

An action named `flag` runs the method `do_flag` of the table, pane or screen that has one,
or else that of navigation.py.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from textual.keys import Keys

from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import config_folder
from lmhead_tui.reading.tables import BadRowError, read_document

_MAX_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class Action:
    keys: str
    """Characters or Textual's key names, with spaces between."""
    help: str


GROUPS: dict[str, dict[str, Action]] = {
    "Review": {
        "flag": Action("m", "flag, or take the flag off"),
        "dismiss": Action("x", "dismiss as fine, or take that back"),
        "annotate": Action("a", "note, category and root cause"),
        "undo": Action("u", "undo"),
        "redo": Action("U ctrl+r", "redo"),
        "select": Action("v", "select a range, from here"),
        "select_all": Action("V", "select the whole cluster or list"),
        "reveal": Action("r", "reveal this token, or hide it again"),
        "reveal_all": Action("R", "reveal all, or hide all again"),
        "reveal_ordinary": Action("O", "reveal only the ordinary words, or hide them"),
        "blur": Action("b", "blur this token for good, or unblur it"),
        "verify": Action("p", "prompt the model to repeat this token"),
        "verify_top": Action("P", "prompt it for all the top glitch candidates"),
        "copy": Action("y", "copy"),
        "standing": Action("A", "decide all that a filter covers, from now on"),
        "sign": Action("W", "sign the review"),
        "repair": Action("F", "repair the checkpoint"),
        "export": Action("w", "export the flags, the report or a figure"),
    },
    "Look": {
        "open": Action("enter", "open the detail"),
        "search": Action("/", "search: text, #id or /regex/"),
        "next_match": Action("n", "next match"),
        "previous_match": Action("N", "previous match"),
        "filter": Action("&", "filter by kind, script, category or review"),
        "sort": Action("s", "next sort order"),
        "group": Action("o", "group the rows, or list them singly"),
        "more": Action("+ =", "a larger k"),
        "fewer": Action("- _", "a smaller k"),
        "centre": Action("c", "VCS of plain or of mean-centred rows"),
        "scale": Action("L", "linear or log axis"),
        "span": Action("t", "the top 20 values, or all"),
        "view": Action("d", "a different view of this pane"),
        "swap": Action("S", "swap the two models of a comparison"),
        "type": Action("e", "enter text"),
        "run": Action("T", "run the model over text"),
    },
    "Move": {
        "down": Action("j down", "down"),
        "up": Action("k up", "up"),
        "left": Action("h left", "left"),
        "right": Action("l right", "right"),
        "page_down": Action("pagedown", "a page down"),
        "page_up": Action("pageup", "a page up"),
        "half_down": Action("ctrl+d", "half a page down"),
        "half_up": Action("ctrl+u", "half a page up"),
        "top": Action("g home", "first"),
        "bottom": Action("G end", "last"),
        "go_to": Action(":", "go to a number"),
        "next": Action("]", "next vector, group or position"),
        "previous": Action("[", "previous vector, group or position"),
    },
    "Panes and screens": {
        "next_pane": Action("tab", "next pane"),
        "previous_pane": Action("shift+tab", "previous pane"),
        **{f"pane_{number}": Action(str(number), f"pane {number}") for number in range(1, 5)},
        "zoom": Action("z", "zoom this pane, or go back to all"),
        "topics": Action("0", "topics: what the model has learned"),
        "conclusion": Action("!", "the conclusion, and the checkpoint's problems"),
        "queue": Action("5", "the review queue"),
        "vocabulary": Action("6", "search the whole vocabulary"),
        "suggestions": Action("7", "suggestions and concentrated vectors"),
        "compare": Action("8", "compare with another model"),
        "logits": Action("9", "logit geometry on text"),
        "about": Action("i", "which tensor was read, and the figures"),
        "help": Action("?", "help"),
        "cancel": Action("escape", "cancel a job, selection or search"),
        "back": Action("q", "back, or quit"),
    },
}
ACTIONS = {name: action for group in GROUPS.values() for name, action in group.items()}

_LABELS = {"escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp", "shift+tab": "Shift+Tab"}
_LABELS |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_ALIASES = {label.lower(): key for key, label in _LABELS.items()} | {" ": "space"}
# Terminals send these as other keys, and Ctrl+C must always stop the program.
_RESERVED = {"ctrl+c", "ctrl+h", "ctrl+i", "ctrl+m"}
_NAMED = {key.value for key in Keys} - _RESERVED


class Keymap:
    def __init__(self, changed: Mapping[str, list[str]] | None = None) -> None:
        changed = changed or {}
        taken = {key for keys in changed.values() for key in keys}
        self.keys = {
            name: [key for key in action.keys.split() if key not in taken]
            for name, action in ACTIONS.items()
        } | dict(changed)
        self.actions = {key: name for name, keys in self.keys.items() for key in keys}

    def labels(self, action: str) -> list[str]:
        return [_LABELS.get(k, k.title() if len(k) > 1 else k) for k in self.keys[action]]

    def label(self, action: str) -> str:
        """The action's first key, as it is written on a keyboard."""
        return next(iter(self.labels(action)), "(no key)")


def load_keymap() -> Keymap:
    """The defaults, changed by `[keys]` in config.toml. A key given away leaves its old action."""
    path = config_folder() / "config.toml"
    if not path.exists():
        return Keymap()
    try:
        config = tomllib.loads(read_document(path, _MAX_CHARACTERS).text)
    except BadRowError as error:
        raise error.within(str(path)) from None
    except (ValueError, RecursionError) as error:
        raise LmheadError(f"Cannot read {path}: {error}.") from error
    changed: dict[str, list[str]] = {}
    for section, table in config.items():
        if section.lower() != "keys" or not isinstance(table, dict):
            raise LmheadError(f"{path} has {section!r}. It holds only a [keys] table.")
        for typed, keys in table.items():
            name = typed.lower().replace("-", "_")
            if name not in ACTIONS:
                names = ", ".join(ACTIONS)
                raise LmheadError(f"{path} has no action {typed!r}. The actions are: {names}.")
            changed[name] = [_key(k, path) for k in (keys if isinstance(keys, list) else [keys])]
    keymap = Keymap(changed)
    for name, keys in changed.items():
        for key in keys:
            if (other := keymap.actions[key]) != name:
                raise LmheadError(f"{path} gives the key {key!r} to both {name} and {other}.")
    return keymap


def _key(typed: object, path: Path) -> str:
    text = str(typed)
    name = _ALIASES.get(text.lower(), text.lower())
    if name in _NAMED:
        return name
    if len(text) == 1 and text.isprintable():
        return text
    raise LmheadError(
        f"{path} names {text!r}, which is no key that can be given an action. Write one character "
        'or a name such as "ctrl+f", "f2" or "space", and several keys as a list: ["f", "space"].'
    )
