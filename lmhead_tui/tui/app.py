"""The Textual application: the stack of screens, and nothing else."""

import asyncio
import contextvars
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import cast

from rich.text import Text
from textual import events
from textual.app import App

from lmhead_tui.tui.jobs import Job
from lmhead_tui.tui.keymap import load_keymap
from lmhead_tui.tui.navigation import ModelNavigation, Navigation
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.vocabulary.literal import literal

INTERRUPTED = 130
_SUSPEND = "ctrl+z"


class Explorer(App[None], inherit_bindings=False):
    """The stack of screens, and the jobs that run. `first` makes the screen that it opens on.

    The stack holds the picker if there is one, then the tab on which the model opened, then any
    other tab that is in view, then details such as a token's. A tab keeps its state and its jobs
    while it is out of view, and a detail is closed.
    """

    CSS_PATH = "explorer.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "lmhead"

    def __init__(self, first: Callable[[], PaneScreen]) -> None:
        self.keymap = load_keymap()
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # The terminal's own colours, whether it is dark or light.
        self.animation_level = "none"
        self.jobs: list[Job] = []
        self._first = first
        self._tabs: dict[str, Host] = {}
        """The tabs that have been opened. The first is the one on which the model opened."""
        self._changes: list[Awaitable[object]] = []
        self._call_soon: Callable[..., object] | None = None

    def get_default_screen(self) -> PaneScreen:
        """Make the first screen. Textual calls this once, inside its event loop."""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        self._call_soon = partial(loop.call_soon_threadsafe, context=context)
        screen = self._first()
        self._keep_first_tab(screen)
        return screen

    async def on_event(self, event: events.Event) -> None:
        """Answer keys at once and in order, and leave every other event to Textual."""
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
        elif isinstance(event, events.Key) and event.key == "ctrl+c":
            self.exit(return_code=INTERRUPTED)
        elif isinstance(event, events.Key) and event.key == _SUSPEND not in self.keymap.actions:
            self.action_suspend_process()
        elif isinstance(self.screen, PaneScreen) and self.return_code is None:
            self.screen.take(event)
            await self._finish_changes()

    def post_step(self, step: Callable[[], None]) -> None:
        """From any thread, have `step` run between two keys, and then redraw."""
        with suppress(RuntimeError):  # The program has ended.
            if self._call_soon:
                self._call_soon(self.call_later, self._take_step, step)

    async def _take_step(self, step: Callable[[], None]) -> None:
        if self.screen_stack and self.return_code is None:
            cast(Host, self.screen).attempt(step)
            await self._finish_changes()

    async def _finish_changes(self) -> None:
        while self._changes:
            await self._changes.pop(0)

    @property
    def current_tab(self) -> str:
        """The name of the tab in view, or of the one beneath the details in view."""
        tabs = [screen.TAB for screen in self._stack if screen in self._tabs.values()]
        return tabs[-1] if tabs else ""

    @property
    def details(self) -> list[Host]:
        """The screens that lie on top of the current tab."""
        return self._stack[self._stack.index(self._tabs[self.current_tab]) + 1 :]

    @property
    def _stack(self) -> list[Host]:
        return cast(list[Host], self.screen_stack)

    @property
    def _first_tab(self) -> Host | None:
        return next(iter(self._tabs.values()), None)

    def is_first(self, screen: Host) -> bool:
        """Tell whether going back from this screen ends the program."""
        return self.screen_stack[:1] == [screen]

    def open(self, screen: Host) -> None:
        """Show a screen on top of the one in view."""
        self._keep_first_tab(screen)
        self._changes.append(self.push_screen(screen))

    def open_once(self, kind: Callable[[Session], Host], session: Session) -> None:
        """Open a screen of this class, or go back to the one that is open, so none pile up."""
        if not any(type(screen) is kind for screen in self.details):
            self.open(kind(session))
        while type(self.screen) is not kind:
            self.back()

    def show_tab(self, name: str, make: Callable[[], Host]) -> Host:
        """Close any details and show a tab. `make` makes its screen the first time."""
        if name not in self._tabs:
            self._tabs[name] = make()
            self.install_screen(self._tabs[name], name)  # Textual keeps it when it is out of view.
        for _ in self.details:
            self.back()
        tab = self._tabs[name]
        if tab is self.screen:
            return tab
        if tab is self._first_tab:
            self.back()
        elif self.screen is self._first_tab:
            self.open(tab)
        else:
            self._changes.append(self.switch_screen(tab))
        return tab

    def _keep_first_tab(self, screen: Host) -> None:
        if screen.TAB and not self._tabs:
            self._tabs[screen.TAB] = screen

    def closed_by_back(self) -> list[Host]:
        """List the screens that going back would close for good."""
        if self.screen is self._first_tab:
            return list(self._tabs.values())
        return [] if self.screen in self._tabs.values() else self._stack[-1:]

    def back(self) -> None:
        """Go to the screen beneath, or quit if there is none."""
        if len(self.screen_stack) == 1:
            self.exit()
            return
        closing = self.closed_by_back()
        if self.screen is self._first_tab:  # The model is closed, and the picker comes back.
            self._tabs.clear()
            for job in self.jobs.copy():
                job.cancel()
        for screen in closing:
            screen.leave_jobs()
        self._changes.append(self.pop_screen())
        for tab in closing[1:]:
            self.uninstall_screen(tab)
            self._changes.append(tab.remove())

    def navigation(self, screen: PaneScreen) -> Navigation:
        """Give the object whose `do_` methods lead from `screen` to other screens."""
        return ModelNavigation(screen) if isinstance(screen, ModelScreen) else Navigation(screen)

    def show_token(self, session: Session, token_id: int) -> None:
        """Open a token's detail."""
        from lmhead_tui.tui.screens.token.screen import TokenScreen

        self.open(TokenScreen(session, token_id))

    def show_topic(self, session: Session, index: int) -> None:
        """Open the list of topics at one topic."""
        from lmhead_tui.tui.screens.topics.screen import TopicsScreen

        self.open(TopicsScreen(session, index))

    def show_vector(self, session: Session, index: int, side: int) -> None:
        """Open a vector's clusters, with the cursor on one side."""
        from lmhead_tui.tui.screens.vector.screen import VectorScreen

        self.open(VectorScreen(session, index, side))

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, which can hold hidden text.
        self.panic(Text("\n".join(map(literal, traceback.format_exc().splitlines()))))
