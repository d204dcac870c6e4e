"""What every screen has: panes between a header and a footer, and keys."""

from collections.abc import Callable, Sequence
from typing import cast

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from lmhead_tui.errors import LmheadError
from lmhead_tui.tui.keymap import GROUPS, name_of
from lmhead_tui.tui.text import KEY, Line, line
from lmhead_tui.tui.widgets.bars import Footer, Header, Heading
from lmhead_tui.tui.widgets.form import Form
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.tui.widgets.palette import open_palette
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.tui.widgets.table import Table
from lmhead_tui.wording import counted

_WIDE = (120, 34)


class PaneScreen(Host):
    """A subclass sets `panes` in its constructor, and lays out `.-wide` in explorer.tcss.

    Keys are answered at once and in order, by `do_` methods. Over SSH they arrive in bursts,
    and a flag must land on the token that the keys before it moved to.
    """

    DEFAULT_CSS = "PaneScreen { overflow: hidden hidden; }"
    AUTO_FOCUS = ""
    HINTS: Sequence[str] = ()
    """The keys that the footer shows after the pane's own, written as in `Pane.HINTS`."""

    def __init__(self) -> None:
        super().__init__()
        self.panes: Sequence[Pane] = ()
        self._place = 0
        self._zoomed = False
        self._bars = (
            Header(self, self.heading),
            Footer(self, self._hints, lambda: self.pane.position()),
        )

    @property
    def pane(self) -> Pane:
        """The pane that takes the keys."""
        return self.panes[self._place]

    @property
    def way_back(self) -> str:
        """What going back does here, in one word."""
        return "quit" if self.explorer.is_first(self) else "back"

    def heading(self) -> Heading:
        """Give the contents of the two lines at the top."""
        raise NotImplementedError

    def hints(self) -> Sequence[str]:
        """List the screen's own keys for the footer."""
        return self.HINTS

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Choose the panes for a small terminal. They must include the active one."""
        return [self.pane]

    def compose(self) -> ComposeResult:
        """Give Textual the header, the panes and the footer."""
        yield self._bars[0]
        yield Container(*self.layout_order(), id="panes")
        yield self._bars[1]

    def layout_order(self) -> Sequence[Pane]:
        """List the panes in the order in which the layout places them."""
        return self.panes

    def has_cursor_in(self, pane: Widget) -> bool:
        """Tell whether `pane` is the one that takes the keys."""
        return self.pane is pane

    def activate(self, pane: Widget) -> None:
        """Give the keys to `pane`."""
        self._place = self.panes.index(pane)

    def number_of(self, pane: Widget) -> int | None:
        """Give the digit that leads to the pane, or None if it is the only one."""
        return self.panes.index(pane) + 1 if len(self.panes) > 1 else None

    def redraw(self) -> None:
        """Choose the panes that fit the terminal, and draw everything again."""
        width, height = self.app.size
        wide = width >= _WIDE[0] and height >= _WIDE[1] and not self._zoomed
        shown = self.panes if wide else [self.pane] if self._zoomed else self.shown_when_narrow()
        self.set_class(wide, "-wide")
        for pane in self.panes:
            pane.set_class(pane.active, "-active")
            if pane.display != (pane in shown):
                pane.display = pane in shown
            pane.redraw()
        for bar in self._bars:
            bar.redraw()

    def on_mount(self) -> None:
        """Draw the screen for the first time."""
        self.redraw()

    def on_resize(self) -> None:
        """Draw the screen at its new size."""
        self.redraw()

    def on_screen_resume(self) -> None:
        """Draw every row again, since another screen may have changed the review."""
        self.revision += 1
        self.redraw()

    def take(self, event: events.Key | events.Paste) -> None:
        """Answer one key, or pasted text."""
        if isinstance(event, events.Paste):
            key, text = "", " ".join(event.text.splitlines())
        else:
            key, text = event.key, (event.character or "") * event.is_printable
        self.message, question, self.question = None, self.question, None
        if question:
            self.attempt(
                question[1] if key in ("y", "Y") else lambda: self.say("Nothing was done.")
            )
        elif form := self.form:
            self.attempt(lambda: self._answer(form, key, text))
        elif text.isdecimal() and text not in self.keymap.actions:
            self.attempt(self._explain_digits)
        else:
            self.perform(self.keymap.actions.get(text if key and text.strip() else key, ""))

    def handler(self, action: str) -> Callable[[], None] | None:
        """Find the method for an action: the pane's, the screen's, or the navigation's."""
        owners = (*self.pane.handlers(), self, self.explorer.navigation(self))
        return next(filter(None, (getattr(owner, f"do_{action}", None) for owner in owners)), None)

    def perform(self, action: str) -> None:
        """Carry out an action, if it has a meaning here."""
        self.attempt(self.handler(action) or (lambda: None), only_moves=action in GROUPS["Move"])

    def _hints(self) -> list[Line]:
        hints = []
        for hint in (*self.pane.HINTS, *self.hints(), "go_to find", f"back {self.way_back}"):
            action, _, label = hint.partition(" ")
            if self.handler(action):
                words = f" {label or name_of(action)}" * bool(self.keymap.keys[action])
                hints.append(line((self.keymap.label(action), KEY), words, "  "))
        return hints

    def _answer(self, form: Form, key: str, text: str) -> None:
        if key not in ("enter", "escape"):
            form.edit(key, text)
            return
        self.form = None
        try:
            if key == "enter":
                form.submit(*form.values)
            elif form.cancelled:
                form.cancelled()
        except LmheadError:
            self.form = form
            raise

    def _to_pane(self, number: int) -> None:
        if number <= len(self.panes):
            self._place = number - 1
        else:
            self._explain_digits()

    def _explain_digits(self) -> None:
        key, panes = self.keymap.label, counted(len(self.panes), "pane")
        self.say(
            f"A digit goes to a pane, and this screen has {panes}. {key('previous_tab')} and "
            f"{key('next_tab')} change the tab, and {key('go_to')} finds a screen by name."
        )

    def do_go_to(self) -> None:
        """Ask for a screen, an action or a row's number."""
        table = next((one for one in self.pane.handlers() if isinstance(one, Table)), None)
        open_palette(self, self.handler, table)

    def do_pane_1(self) -> None:
        """Go to pane 1."""
        self._to_pane(1)

    def do_pane_2(self) -> None:
        """Go to pane 2."""
        self._to_pane(2)

    def do_pane_3(self) -> None:
        """Go to pane 3."""
        self._to_pane(3)

    def do_pane_4(self) -> None:
        """Go to pane 4."""
        self._to_pane(4)

    def do_next_pane(self) -> None:
        """Go to the next pane."""
        self._place = (self._place + 1) % len(self.panes)

    def do_previous_pane(self) -> None:
        """Go to the previous pane."""
        self._place = (self._place - 1) % len(self.panes)

    def do_zoom(self) -> None:
        """Give the whole screen to this pane, or show all the panes again."""
        self._zoomed = not self._zoomed

    def do_cancel(self) -> None:
        """Stop this screen's jobs, or else end the zoom, or else go back. It never quits."""
        if self.jobs:
            self.stop_jobs()
            self.say("Stopped.")
        elif self._zoomed:
            self._zoomed = False
        elif not self.explorer.is_first(self):
            self.do_back()

    def do_back(self) -> None:
        """Go to the screen beneath, or quit if there is none."""
        self.before_closing(self.explorer.closed_by_back(), self.explorer.back)

    def do_quit(self) -> None:
        """Quit, whichever screen is in view."""
        screens = [one for job in self.explorer.jobs for one in job.waiters]
        self.before_closing(cast(list[Host], screens), self.app.exit)
