"""Help, built from the terms in view and the keys that the pane in use answers."""

from collections.abc import Callable

from lmhead_tui.tui.keymap import GROUPS
from lmhead_tui.tui.screens.help.glossary import terms_in
from lmhead_tui.tui.text import BOLD, DIM, KEY, Line, facts, line, side_by_side, wrapped
from lmhead_tui.tui.widgets.bars import Heading
from lmhead_tui.tui.widgets.pane import TextPane
from lmhead_tui.tui.widgets.screen import PaneScreen

_COLUMN = 62
_ORDER = ("Review", "Look", "Tabs and panes", "Screens", "Move", "General")
_PASSED_ON = {"next_tab", "previous_tab", "go_to", *GROUPS["Screens"]}
_MARKS = "⚑ flagged, ✓ dismissed, ▒▒▒ hidden, · a space, \\xNN a control character or lone byte"


class HelpScreen(PaneScreen):
    """The help for the pane that was in use on the screen `about`."""

    def __init__(self, about: PaneScreen) -> None:
        super().__init__()
        self._about = about
        # A pane that was opened in the same burst of keys has not been drawn yet.
        panes = [pane for pane in about.panes if pane.display]
        shown = [f"{pane.heading()} {pane.drawn_text or pane.HELP}" for pane in panes]
        self._terms = terms_in(" ".join([*shown, about.pane.HELP]))
        self.panes = [TextPane(self, f"Help: {about.pane.heading()}", self._text)]

    def heading(self) -> Heading:
        """Keep the header of the screen that the help is about."""
        return self._about.heading()

    def handler(self, action: str) -> Callable[[], None] | None:
        """Pass the keys that change the screen on to the one that the help is about."""
        if action not in _PASSED_ON or not self._about.handler(action):
            return super().handler(action)

        def leave() -> None:
            self.do_back()
            self._about.perform(action)

        return leave

    def _text(self, width: int) -> list[Line]:
        blocks = [block for title in _ORDER if (block := self._block(title))]
        columns: list[list[Line]] = [[] for _ in range(min(max(width // _COLUMN, 1), len(blocks)))]
        for block in blocks:
            min(columns, key=len).extend(block)
        keys = side_by_side(columns, min(width, _COLUMN - 1))
        intro = wrapped(self._about.pane.HELP, min(width, 2 * _COLUMN))
        terms = facts(self._terms, min(width, 2 * _COLUMN))
        return [*intro, [], *terms, *[[]] * bool(terms), *keys, *wrapped(_MARKS, width, DIM)]

    def _block(self, title: str) -> list[Line]:
        panes = len(self._about.panes)
        absent = {f"pane_{number}" for number in range(1, 5) if number > panes or panes == 1}
        rows = [
            line((self._keys_of(name).ljust(12), KEY), " ", action.help)
            for name, action in GROUPS[title].items()
            if self._about.handler(name) and name not in absent
        ]
        return [line((title, BOLD)), *rows, []] if rows else []

    def _keys_of(self, action: str) -> str:
        return " ".join(self.keymap.labels(action)) or self.keymap.label(action)

    def do_help(self) -> None:
        """Go back, so that the key which opens the help also closes it."""
        self.do_back()
