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
    """One thing that the explorer can do."""

    keys: str
    """Characters or Textual's key names, with spaces between. With none, only `:` reaches it."""
    help: str
    name: str = ""
    """What `:` calls it, where that is not its name in config.toml."""


GROUPS: dict[str, dict[str, Action]] = {
    "Screens": {
        "head": Action("", "the output matrix: spectrum, vectors, glitches"),
        "conclusion": Action("!", "what is wrong, and what to do next", "status"),
        "queue": Action("", "the queue of tokens that need a decision", "review"),
        "topics": Action("", "what the model has learned, and its mixture"),
        "vocabulary": Action("", "search the whole vocabulary", "tokens"),
        "compare": Action("", "what differs from another model"),
        "logits": Action("", "what the model predicts for a text, and why"),
        "suggestions": Action("", "tokens that lie near sensitive or flagged ones"),
        "repair": Action("F", "plan and write a repaired copy of the model"),
        "about": Action("i", "which tensor was read, and its figures"),
    },
    "Review": {
        "flag": Action("m", "flag as a problem, or take the flag off"),
        "dismiss": Action("x", "dismiss as fine, or take that back"),
        "annotate": Action("a", "add a note, a category and a root cause", "note"),
        "undo": Action("u", "undo the last change to the review"),
        "redo": Action("U ctrl+r", "redo what was undone"),
        "select": Action("v", "select a range that starts here"),
        "select_all": Action("V", "select the whole list"),
        "reveal": Action("r", "reveal this hidden token, or hide it again"),
        "reveal_all": Action("R", "reveal all hidden tokens, or hide them again"),
        "reveal_ordinary": Action("O", "reveal only the ordinary words, or hide them"),
        "blur": Action("b", "mark this token as sensitive, or as harmless"),
        "verify": Action("p", "verify that the model can repeat this token", "verify token"),
        "verify_top": Action("P", "verify all the top glitch candidates", "verify all"),
        "copy": Action("y", "copy this token"),
        "standing": Action("A", "decide all that a filter names, from now on"),
        "sign": Action("W", "sign the model and its review"),
        "export": Action("w", "write the flags, the report or a figure"),
        "ban_list": Action("", "write a list of the flagged tokens for a server"),
        "report": Action("", "write the report"),
    },
    "Look": {
        "open": Action("enter", "open this row"),
        "search": Action("/", "search for text, #id or /regex/"),
        "next_match": Action("n", "go to the next match"),
        "previous_match": Action("N", "go to the previous match"),
        "filter": Action("&", "filter by kind, script, category or decision"),
        "sort": Action("s", "sort in the next order"),
        "group": Action("o", "group the rows by kind, or ungroup them"),
        "more": Action("+ =", "more tokens in a cluster (k)"),
        "fewer": Action("- _", "fewer tokens in a cluster (k)"),
        "centre": Action("c", "switch between VCS and centred VCS"),
        "scale": Action("L", "switch between a linear and a log axis"),
        "span": Action("t", "plot the top 20 values, or all"),
        "view": Action("d", "show a different view of this pane"),
        "swap": Action("S", "swap the two models of a comparison"),
        "tables": Action("D", "show a comparison's detailed tables, or its answer"),
        "type": Action("e", "enter a model's name, a text or options"),
        "run": Action("T", "run the model, for what this screen shows"),
        "diagnose": Action("", "run the model, and make every check"),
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
        "top": Action("g home", "first row"),
        "bottom": Action("G end", "last row"),
        "next": Action("]", "next vector, group or position"),
        "previous": Action("[", "previous vector, group or position"),
    },
    "Tabs and panes": {
        "next_tab": Action("> .", "next tab"),
        "previous_tab": Action("< ,", "previous tab"),
        "go_to": Action(":", "find a screen or an action, or go to a number"),
        "next_pane": Action("tab", "next pane"),
        "previous_pane": Action("shift+tab", "previous pane"),
        **{f"pane_{number}": Action(str(number), f"pane {number}") for number in range(1, 5)},
    },
    "General": {
        "zoom": Action("z", "zoom this pane, or go back to all"),
        "help": Action("?", "explain this pane, and list its keys"),
        "cancel": Action("escape", "cancel a job, a selection or a search"),
        "back": Action("q", "back, or quit"),
        "quit": Action("", "quit from any screen"),
    },
}
ACTIONS = {name: action for group in GROUPS.values() for name, action in group.items()}

TABS = {
    ACTIONS[action].name or action: action
    for action in ("head", "conclusion", "queue", "topics", "vocabulary", "compare", "logits")
}
"""Each tab's name, in order, with the action that goes to it."""

_LABELS = {"escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp", "shift+tab": "Shift+Tab"}
_LABELS |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_ALIASES = {label.lower(): key for key, label in _LABELS.items()} | {" ": "space"}
# Terminals send these as other keys, and Ctrl+C must always stop the program.
_RESERVED = {"ctrl+c", "ctrl+h", "ctrl+i", "ctrl+m"}
_NAMED = {key.value for key in Keys} - _RESERVED


def name_of(action: str) -> str:
    """Give the name by which `:` finds an action."""
    return ACTIONS[action].name or action.replace("_", " ")


class Keymap:
    """The keys of each action, and the action of each key."""

    def __init__(self, changed: Mapping[str, list[str]] | None = None) -> None:
        changed = changed or {}
        taken = {key for keys in changed.values() for key in keys}
        self.keys = {
            name: [key for key in action.keys.split() if key not in taken]
            for name, action in ACTIONS.items()
        } | dict(changed)
        self.actions = {key: name for name, keys in self.keys.items() for key in keys}

    def labels(self, action: str) -> list[str]:
        """List the action's keys as they are written on a keyboard."""
        return [_LABELS.get(k, k.title() if len(k) > 1 else k) for k in self.keys[action]]

    def first_key(self, action: str) -> str:
        """Give the label of the action's first key, or "" if it has none."""
        return next(iter(self.labels(action)), "")

    def label(self, action: str) -> str:
        """Say what to press: the action's first key or, if it has none, `:` and its name."""
        return self.first_key(action) or self.first_key("go_to") + name_of(action)


def load_keymap() -> Keymap:
    """Read the `[keys]` of config.toml. A key that is given to one action leaves its old one."""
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
