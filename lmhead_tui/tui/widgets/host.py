"""What a pane or a table can ask of its screen: messages, questions and jobs."""

import asyncio
import contextvars
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar, cast

from rich.style import Style
from textual.screen import Screen
from textual.widget import Widget

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Cancelled, Progress
from lmhead_tui.tui.jobs import Job
from lmhead_tui.tui.keymap import Keymap
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, PLAIN
from lmhead_tui.tui.widgets.form import Field, Form
from lmhead_tui.vocabulary.literal import literal

Result = TypeVar("Result")


class ScreenStack(Protocol):
    """The application, as a screen sees it. Screens reach each other only through it."""

    keymap: Keymap
    loop_and_context: tuple[asyncio.AbstractEventLoop, contextvars.Context]

    def is_first(self, screen: "Host") -> bool: ...

    def open(self, screen: "Host") -> None: ...

    def back(self) -> None: ...

    def navigation(self, screen: "Host") -> object:
        """Its `do_` methods answer the keys that lead from `screen` to another."""

    def show_token(self, session: Session, token_id: int) -> None: ...

    def show_topic(self, session: Session, index: int) -> None: ...

    def show_vector(self, session: Session, index: int, side: int) -> None: ...


class Host(Screen[None]):
    """The half of a screen that does not depend on its panes. `PaneScreen` is the other half."""

    def __init__(self) -> None:
        super().__init__()
        self.form: Form | None = None
        self.message: tuple[str, Style] | None = None
        self.jobs: list[Job] = []
        self.revision = 0
        """Counts the steps that may have changed what a row shows: all but moves."""
        self._confirmed: Callable[[], None] | None = None

    @property
    def explorer(self) -> ScreenStack:
        return cast(ScreenStack, self.app)

    @property
    def keymap(self) -> Keymap:
        return self.explorer.keymap

    def has_cursor_in(self, pane: Widget) -> bool:
        raise NotImplementedError

    def activate(self, pane: Widget) -> None:
        raise NotImplementedError

    def number_of(self, pane: Widget) -> int | None:
        """The digit that leads to the pane. None if it is the screen's only one."""
        raise NotImplementedError

    def perform(self, action: str) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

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
