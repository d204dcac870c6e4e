"""The actions that lead from one screen to another. Each screen is imported on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import cast

from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.screen import PaneScreen


class Navigation:
    """The actions that work on any screen."""

    def __init__(self, screen: PaneScreen) -> None:
        self._screen, self._explorer = screen, screen.explorer

    def do_help(self) -> None:
        """Open the help for the pane in use."""
        from lmhead_tui.tui.screens.help.screen import HelpScreen

        self._explorer.open(HelpScreen(self._screen))


class ModelNavigation(Navigation):
    """The actions that work on any screen of an open model."""

    def __init__(self, screen: ModelScreen) -> None:
        super().__init__(screen)
        self._session, self._tabs = screen.session, screen.tabs

    def do_head(self) -> None:
        """Go to the Head tab."""
        self._show_tab("head")

    def do_conclusion(self) -> None:
        """Go to the Status tab."""
        self._show_tab("status")

    def do_queue(self) -> None:
        """Go to the Review tab."""
        self._show_tab("review")

    def do_topics(self) -> None:
        """Go to the Topics tab."""
        self._show_tab("topics")

    def do_vocabulary(self) -> None:
        """Go to the Tokens tab."""
        self._show_tab("tokens")

    def do_logits(self) -> None:
        """Go to the Logits tab."""
        self._show_tab("logits")

    def do_compare(self) -> None:
        """Go to the Compare tab, and ask for the other model unless there is one."""
        self._show_tab("compare", lambda screen: screen.called_by_name())

    def do_diagnose(self) -> None:
        """Run the model and make every check, on the Status tab."""
        self._show_tab("status", lambda screen: screen.perform("diagnose"))

    do_run = do_diagnose  # On a screen that has nothing of its own to run.

    def do_next_tab(self) -> None:
        """Go to the tab on the right, or from the last to the first."""
        self._step(1)

    def do_previous_tab(self) -> None:
        """Go to the tab on the left, or from the first to the last."""
        self._step(-1)

    def do_about(self) -> None:
        """Show which tensor was read, and the model's figures."""
        self._explorer.open_once(_screen_class("about"), self._session)

    def do_suggestions(self) -> None:
        """Show the tokens that lie near sensitive or flagged ones."""
        self._session.model.origin.require_weights()
        self._explorer.open_once(_screen_class("suggestions"), self._session)

    def do_repair(self) -> None:
        """Show the plan of a repair."""
        self._session.model.origin.require_weights()
        self._explorer.open_once(_screen_class("repair"), self._session)

    def _step(self, places: int) -> None:
        place = self._tabs.index(self._explorer.current_tab) + places
        self._show_tab(self._tabs[place % len(self._tabs)])

    def _show_tab(self, name: str, then: Callable[[Host], None] | None = None) -> None:
        """Go to a tab, and then call `then` with its screen."""
        if name not in self._tabs:
            self._session.model.origin.require_weights()

        def show() -> None:
            screen = self._explorer.show_tab(name, lambda: _screen_class(name)(self._session))
            if then:
                screen.attempt(lambda: then(screen))

        self._screen.before_closing(self._explorer.details, show)


def _screen_class(name: str) -> Callable[..., ModelScreen]:
    """Import the class `NameScreen` of screens/name/screen.py."""
    module = import_module(f"lmhead_tui.tui.screens.{name}.screen")
    return cast(type[ModelScreen], getattr(module, f"{name.title()}Screen"))
