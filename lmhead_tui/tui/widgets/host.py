"""What a pane or a table can ask of its screen: messages, questions and jobs."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, cast

from rich.style import Style
from textual.screen import Screen
from textual.widget import Widget

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Cancelled, Progress
from lmhead_tui.tui.jobs import Job, Waiter
from lmhead_tui.tui.keymap import Keymap
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, PLAIN
from lmhead_tui.tui.widgets.form import Field, Form
from lmhead_tui.tui.widgets.menu import Menu
from lmhead_tui.vocabulary.literal import literal

Result = TypeVar("Result")


class ScreenStack(Protocol):
    """The application, as a screen sees it. Screens reach each other only through it."""

    keymap: Keymap
    jobs: list[Job]

    @property
    def current_tab(self) -> str:
        """The name of the tab in view, or of the one beneath the details in view."""

    @property
    def details(self) -> Sequence["Host"]:
        """The screens that lie on top of the current tab."""

    def is_first(self, screen: "Host") -> bool:
        """Tell whether going back from this screen ends the program."""

    def open(self, screen: "Host") -> None:
        """Show a screen on top of the one in view."""

    def open_once(self, kind: Callable[[Session], "Host"], session: Session) -> None:
        """Open a screen of this class, unless one is open."""

    def show_tab(self, name: str, make: Callable[[], "Host"]) -> "Host":
        """Close any details and show a tab."""

    def closed_by_back(self) -> Sequence["Host"]:
        """List the screens that going back would close for good."""

    def back(self) -> None:
        """Go to the screen beneath, or quit."""

    def navigation(self, screen: "Host") -> object:
        """Give the object whose `do_` methods lead to other screens."""

    def post_step(self, step: Callable[[], None]) -> None:
        """From any thread, have `step` run between two keys."""

    def show_token(self, session: Session, token_id: int) -> None:
        """Open a token's detail."""

    def show_topic(self, session: Session, index: int) -> None:
        """Open the list of topics at one topic."""

    def show_vector(self, session: Session, index: int, side: int) -> None:
        """Open a vector's clusters."""


class Host(Screen[None]):
    """The half of a screen that does not depend on its panes. `PaneScreen` is the other half."""

    TAB = ""
    """The name of the tab that shows this screen, if one does."""

    def __init__(self) -> None:
        super().__init__()
        self.form: Form | None = None
        self.message: tuple[str, Style] | None = None
        self.question: tuple[str, Callable[[], None]] | None = None
        """A question that awaits its key, and what to do if the answer is yes."""
        self.revision = 0
        """Counts the steps that may have changed what a row shows: all but moves."""

    @property
    def explorer(self) -> ScreenStack:
        """The application."""
        return cast(ScreenStack, self.app)

    @property
    def keymap(self) -> Keymap:
        """The keys in force, with the user's changes."""
        return self.explorer.keymap

    @property
    def jobs(self) -> list[Job]:
        """The running jobs that this screen waits for."""
        return [job for job in self.explorer.jobs if self in job.waiters]

    def has_cursor_in(self, pane: Widget) -> bool:
        """Tell whether `pane` is the one that takes the keys."""
        raise NotImplementedError

    def activate(self, pane: Widget) -> None:
        """Give the keys to `pane`."""
        raise NotImplementedError

    def number_of(self, pane: Widget) -> int | None:
        """Give the digit that leads to the pane, or None if it is the screen's only one."""
        raise NotImplementedError

    def perform(self, action: str) -> None:
        """Carry out an action of the keymap, if it has a meaning here."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Draw the whole screen afresh. Only the lines that changed are sent."""
        raise NotImplementedError

    def called_by_name(self) -> None:
        """React to the user naming this tab, and not merely stepping past it."""

    def attempt(self, step: Callable[[], None], only_moves: bool = False) -> None:
        """Run `step`, show its error if it raises one, and redraw."""
        try:
            step()
        except LmheadError as error:
            self.say(_on_one_line(error), ALERT)
        self.revision += not only_moves
        self.redraw()

    def say(self, message: str, style: Style = PLAIN) -> None:
        """Show a message until the next key, on whichever screen is in view."""
        cast(Host, self.app.screen).message = literal(message), style

    def ask(
        self,
        fields: Sequence[Field],
        submit: Callable[..., None],
        changed: Callable[..., None] | None = None,
        cancelled: Callable[[], None] | None = None,
        menu: Menu | None = None,
    ) -> None:
        """Open a form. If `submit` raises LmheadError, it stays open with what was typed."""
        self.form = Form(fields, submit, changed, cancelled, menu)

    def confirm(self, question: str, confirmed: Callable[[], None]) -> None:
        """Ask a question, and call `confirmed` if the next key is y."""
        self.question = literal(f"{question} Press y for yes, or any other key for no."), confirmed

    def run_job(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], None],
        failed: Callable[[str], None] | None = None,
        *,
        background: bool = False,
        shared: object = None,
    ) -> None:
        """Run `work` in a thread. `failed` gets the reason that it gave nothing, for an empty pane.

        A `background` job only fills a screen, so it never makes another job wait. Screens that
        give the same `shared` key wait for one job, which goes on after they have closed.
        """

        def ended(outcome: Any) -> None:
            if not isinstance(outcome, BaseException):
                done(outcome)
            elif failed:
                failed(literal(_on_one_line(outcome) or "Stopped."))
            elif not isinstance(outcome, Cancelled):
                raise outcome

        self._join_job(work, ended, background, shared)

    def _join_job(
        self, work: Callable[[Progress], Any], ended: Waiter, background: bool, shared: object
    ) -> None:
        jobs = self.explorer.jobs
        job = next((job for job in jobs if shared is not None and job.shared == shared), None)
        if job is None:
            job = Job(work, self.explorer.post_step, jobs, background, shared)
            job.start()
        job.waiters[self] = ended

    def refuse_while_busy(self) -> None:
        """Refuse to start a job that loads the whole model while another one runs."""
        if busy := [job for job in self.explorer.jobs if not job.background]:
            stop = f"stop it with {self.keymap.label('cancel')}"
            where = "" if self in busy[0].waiters else " on the screen where you started it"
            raise LmheadError(f"Wait for the running job, or {stop}{where}.")

    def stop_jobs(self) -> None:
        """Cancel the jobs that this screen waits for."""
        for job in self.jobs:
            job.cancel()

    def before_closing(self, screens: Sequence["Host"], close: Callable[[], None]) -> None:
        """Call `close`, but ask first if closing `screens` would stop a job that the user began."""
        if any(not job.background for screen in screens for job in screen.jobs):
            self.confirm("A job is still running. Stop it and leave?", close)
        else:
            close()

    def leave_jobs(self) -> None:
        """Stop waiting for any job, and cancel those that were only for this screen."""
        for job in self.jobs:
            del job.waiters[self]
            if job.shared is None:
                job.cancel()


def _on_one_line(error: BaseException) -> str:
    return " ".join(str(error).split("\n"))
