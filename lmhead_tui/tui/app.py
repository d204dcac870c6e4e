"""The Textual application: the stack of screens, and nothing else."""

import asyncio
import contextvars
import traceback
from collections.abc import Awaitable, Callable

from rich.text import Text
from textual import events
from textual.app import App

from lmhead_tui.tui.keymap import load_keymap
from lmhead_tui.tui.navigation import ModelNavigation, Navigation
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.vocabulary.literal import literal

INTERRUPTED = 130
_SUSPEND = "ctrl+z"


class Explorer(App[None], inherit_bindings=False):
    """`first` makes the screen that it opens on."""

    CSS_PATH = "explorer.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "lmhead"
    loop_and_context: tuple[asyncio.AbstractEventLoop, contextvars.Context]

    def __init__(self, first: Callable[[], PaneScreen]) -> None:
        self.keymap = load_keymap()
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # The terminal's own colours, whether it is dark or light.
        self.animation_level = "none"
        self._first = first
        self._changes: list[Awaitable[None]] = []

    def get_default_screen(self) -> PaneScreen:
        self.loop_and_context = asyncio.get_running_loop(), contextvars.copy_context()
        return self._first()

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
        elif isinstance(event, events.Key) and event.key == "ctrl+c":
            self.exit(return_code=INTERRUPTED)
        elif isinstance(event, events.Key) and event.key == _SUSPEND not in self.keymap.actions:
            self.action_suspend_process()
        elif isinstance(self.screen, PaneScreen) and self.return_code is None:
            self.screen.take(event)
            while self._changes:
                await self._changes.pop(0)

    def is_first(self, screen: PaneScreen) -> bool:
        return self.screen_stack[:1] == [screen]

    def open(self, screen: PaneScreen) -> None:
        self._changes.append(self.push_screen(screen))

    def navigation(self, screen: PaneScreen) -> Navigation:
        return ModelNavigation(screen) if isinstance(screen, ModelScreen) else Navigation(screen)

    def show_token(self, session: Session, token_id: int) -> None:
        from lmhead_tui.tui.screens.token.screen import TokenScreen

        self.open(TokenScreen(session, token_id))

    def show_topic(self, session: Session, index: int) -> None:
        from lmhead_tui.tui.screens.topics.screen import TopicsScreen

        self.open(TopicsScreen(session, index))

    def show_vector(self, session: Session, index: int, side: int) -> None:
        from lmhead_tui.tui.screens.vector.screen import VectorScreen

        self.open(VectorScreen(session, index, side))

    def back(self) -> None:
        if len(self.screen_stack) == 1:
            self.exit()
        else:
            self._changes.append(self.pop_screen())

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, which can hold hidden text.
        self.panic(Text("\n".join(map(literal, traceback.format_exc().splitlines()))))
