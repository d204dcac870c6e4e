"""The `:` line, which finds a screen or an action by name, or goes to a numbered row."""

from collections.abc import Callable

from lmhead_tui.errors import LmheadError
from lmhead_tui.tui.keymap import ACTIONS, GROUPS, name_of
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.tui.widgets.menu import Item, Menu
from lmhead_tui.tui.widgets.table import Table
from lmhead_tui.vocabulary.literal import literal

_LISTED = [name for group in ("Screens", "Review", "Look", "General") for name in GROUPS[group]]
_NUMBER = "#"


def open_palette(host: Host, works_here: Callable[[str], object], table: Table | None) -> None:
    """Ask for a name. `table` is the list in use, in which a typed number is looked up."""
    actions = [action for action in _LISTED if works_here(action)]

    def items(typed: str) -> list[Item]:
        if table and _digits(typed).isdecimal():
            return [Item(_NUMBER, f"go to {table.NUMBER} {literal(_digits(typed))}")]
        return [
            Item(action, name_of(action), ACTIONS[action].help, host.keymap.first_key(action))
            for action in _matching(actions, typed)
        ]

    def submit(typed: str) -> None:
        if menu.chosen is None:
            raise LmheadError(f"No screen or action here is called {typed.strip()!r}.")
        if table and menu.chosen == _NUMBER:
            if len(_digits(typed)) > 9 or not table.go_to(int(_digits(typed))):
                raise LmheadError(f"This list has no {table.NUMBER} {typed.strip()}.")
        else:
            host.perform(menu.chosen)

    menu = Menu(items(""), "Nothing here has that name.")
    hint = f"Type a screen, an action or a {table.NUMBER}." if table else "Type a screen or action."
    host.ask([Field("", hint=hint)], submit, lambda typed: menu.show(items(typed)), menu=menu)


def _digits(typed: str) -> str:
    return typed.strip().removeprefix("#").replace(",", "")


def _matching(actions: list[str], typed: str) -> list[str]:
    """Rank the actions: a whole name, the start of a name, then the start of any word of help."""
    wanted = " ".join(typed.casefold().replace("_", " ").split())
    wanted = "quit" if wanted == "q" else wanted  # As in vi and k9s.

    def rank(action: str) -> int | None:
        shown, in_config = name_of(action), action.replace("_", " ")
        described = f" {shown} {ACTIONS[action].help}".casefold()
        tests = (
            wanted in (shown, in_config),
            shown.startswith(wanted),
            in_config.startswith(wanted),
            all(f" {word}" in described for word in wanted.split()),
        )
        return tests.index(True) if any(tests) else None

    ranks = {action: place for action in actions if (place := rank(action)) is not None}
    return sorted(ranks, key=ranks.__getitem__)
