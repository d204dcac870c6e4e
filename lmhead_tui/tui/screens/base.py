"""What every screen has: panes, keys, messages, questions and jobs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Cancelled, Progress
from lmhead_tui.tui.jobs import Job
from lmhead_tui.tui.keymap import GROUPS, Keymap
from lmhead_tui.tui.widgets.bars import Footer, Header
from lmhead_tui.tui.widgets.form import Field, Form
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.tui.widgets.text import ALERT, BOLD, PLAIN, Line
from lmhead_tui.vocabulary.literal import literal

if TYPE_CHECKING:
    from lmhead_tui.tui.app import Explorer

Result = TypeVar("Result")
_WIDE = (120, 34)


class PaneScreen(Screen[None]):
    """A subclass sets `panes` in its constructor, and lays out `.-wide` in explorer.tcss.

    Keys are answered at once and in order, by `do_` methods. Over SSH they arrive in bursts,
    and a flag must land on the token that the keys before it moved to.
    """

    DEFAULT_CSS = "PaneScreen { overflow: hidden hidden; }"
    AUTO_FOCUS = ""
    HINTS: Sequence[str] = ()
    """For the footer, after the pane's own."""

    def __init__(self) -> None:
        super().__init__()
        self.panes: Sequence[Pane] = ()
        self.form: Form | None = None
        self.message: tuple[str, Style] | None = None
        self.jobs: list[Job] = []
        self.revision = 0
        """Counts the steps that may have changed what a row shows: all but moves."""
        self._place = 0
        self._zoomed = False
        self._confirmed: Callable[[], None] | None = None
        self._bars = Header(self), Footer(self)

    @property
    def explorer(self) -> "Explorer":
        return cast("Explorer", self.app)

    @property
    def keymap(self) -> Keymap:
        return self.explorer.keymap

    @property
    def pane(self) -> Pane:
        return self.panes[self._place]

    @property
    def way_back(self) -> str:
        return "quit" if self.explorer.is_first(self) else "back"

    def banner(self) -> list[Line]:
        """For the header's left, in order of worth. What does not fit is left out."""
        return []

    def standing(self) -> Line:
        """For the header's right."""
        return []

    def shown_when_narrow(self) -> Sequence[Pane]:
        """The panes on a small terminal. They must include the active one."""
        return [self.pane]

    def compose(self) -> ComposeResult:
        yield self._bars[0]
        yield Container(*self.layout_order(), id="panes")
        yield self._bars[1]

    def layout_order(self) -> Sequence[Pane]:
        return self.panes

    def activate(self, pane: Pane) -> None:
        self._place = self.panes.index(pane)

    def redraw(self) -> None:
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
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.revision += 1
        self.redraw()

    def on_unmount(self) -> None:
        self.stop_jobs()

    def take(self, event: events.Key | events.Paste) -> None:
        """One key, or pasted text."""
        if isinstance(event, events.Paste):
            key, text = "", " ".join(event.text.splitlines())
        else:
            key, text = event.key, (event.character or "") * event.is_printable
        self.message, confirmed, self._confirmed = None, self._confirmed, None
        if confirmed:
            self.attempt(confirmed if key in ("y", "Y") else lambda: self.say("Left as it was."))
        elif form := self.form:
            self.attempt(lambda: self._answer(form, key, text))
        else:
            self.perform(self.keymap.actions.get(text if key and text.strip() else key, ""))

    def handler(self, action: str) -> Callable[[], None] | None:
        owners = (*self.pane.handlers(), self)
        return next(filter(None, (getattr(owner, f"do_{action}", None) for owner in owners)), None)

    def perform(self, action: str) -> None:
        self.attempt(self.handler(action) or (lambda: None), only_moves=action in GROUPS["Move"])

    def attempt(self, step: Callable[[], None], only_moves: bool = False) -> None:
        """Runs `step`, shows its fault if it has one, and redraws."""
        try:
            step()
        except LmheadError as error:
            self.say(" ".join(str(error).split("\n")), ALERT)
        self.revision += not only_moves
        self.redraw()

    def say(self, message: str, style: Style = PLAIN) -> None:
        """Shown until the next key."""
        self.message = literal(message), style

    def ask(
        self,
        fields: Sequence[Field],
        submit: Callable[..., None],
        changed: Callable[..., None] | None = None,
        cancelled: Callable[[], None] | None = None,
    ) -> None:
        """If `submit` raises LmheadError, the form stays open with what was typed."""
        self.form = Form(fields, submit, changed, cancelled)

    def confirm(self, question: str, confirmed: Callable[[], None]) -> None:
        self.say(f"{question} Press y for yes, or any other key for no.", BOLD)
        self._confirmed = confirmed

    def run_job(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], None],
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """`work` runs in a thread. `failed` gets why it gave nothing, to fill an empty pane."""
        loop, context = self.explorer.loop_and_context

        def post(step: Callable[[], None]) -> None:
            with suppress(RuntimeError):  # The program has ended.
                loop.call_soon_threadsafe(self.call_later, self.attempt, step, context=context)

        def ended(job: Job, outcome: Any) -> None:
            if job in self.jobs:
                self.jobs.remove(job)
            else:
                outcome = Cancelled()
            if not isinstance(outcome, BaseException):
                done(outcome)
            elif not isinstance(outcome, Cancelled | LmheadError):
                raise outcome
            elif failed:
                failed(literal(" ".join(str(outcome).split("\n")) or "Stopped."))
            elif isinstance(outcome, LmheadError):
                raise outcome

        self.jobs.append(Job(work, post, ended))
        self.jobs[-1].start()

    def refuse_while_busy(self) -> None:
        """Before a job that loads the whole model, since each would load its own copy."""
        if self.jobs:
            stop = self.keymap.label("cancel")
            raise LmheadError(f"Wait for the running job, or stop it with {stop}.")

    def stop_jobs(self) -> None:
        while self.jobs:
            self.jobs.pop().cancel()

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

    def do_pane_1(self) -> None:
        self._to_pane(1)

    def do_pane_2(self) -> None:
        self._to_pane(2)

    def do_pane_3(self) -> None:
        self._to_pane(3)

    def do_pane_4(self) -> None:
        self._to_pane(4)

    def do_next_pane(self) -> None:
        self._place = (self._place + 1) % len(self.panes)

    def do_previous_pane(self) -> None:
        self._place = (self._place - 1) % len(self.panes)

    def do_zoom(self) -> None:
        self._zoomed = not self._zoomed

    def do_help(self) -> None:
        from lmhead_tui.tui.screens.help import HelpScreen

        self.explorer.open(HelpScreen(self))

    def do_cancel(self) -> None:
        if self.jobs:
            self.stop_jobs()
            self.say("Stopped.")
        elif self._zoomed:
            self._zoomed = False
        elif not self.explorer.is_first(self):
            self.do_back()

    def do_back(self) -> None:
        self.explorer.back()
