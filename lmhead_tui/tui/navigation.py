"""The keys that lead from one screen to another. A screen is imported when it is first opened."""

from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.screen import PaneScreen


class Navigation:
    """From any screen."""

    def __init__(self, screen: PaneScreen) -> None:
        self._screen, self._explorer = screen, screen.explorer

    def do_help(self) -> None:
        from lmhead_tui.tui.screens.help.screen import HelpScreen

        self._explorer.open(HelpScreen(self._screen))


class ModelNavigation(Navigation):
    """From a screen of an open model."""

    def __init__(self, screen: ModelScreen) -> None:
        super().__init__(screen)
        self._session = screen.session

    def do_about(self) -> None:
        from lmhead_tui.tui.screens.about.screen import AboutScreen

        self._explorer.open(AboutScreen(self._session))

    def do_conclusion(self) -> None:
        from lmhead_tui.tui.screens.conclusion.screen import ConclusionScreen

        self._switch_to(ConclusionScreen)

    def do_queue(self) -> None:
        from lmhead_tui.tui.screens.queue.screen import QueueScreen

        self._switch_to(QueueScreen)

    def do_vocabulary(self) -> None:
        from lmhead_tui.tui.screens.vocabulary.screen import VocabularyScreen

        self._switch_to(VocabularyScreen)

    def do_suggestions(self) -> None:
        from lmhead_tui.tui.screens.suggestions.screen import SuggestionsScreen

        self._session.model.origin.require_weights()
        self._switch_to(SuggestionsScreen)

    def do_logits(self) -> None:
        from lmhead_tui.tui.screens.logits.screen import LogitsScreen

        self._session.model.origin.require_weights()
        self._switch_to(LogitsScreen)

    def do_topics(self) -> None:
        from lmhead_tui.tui.screens.topics.screen import TopicsScreen

        self._session.model.origin.require_weights()
        self._switch_to(TopicsScreen)

    def do_repair(self) -> None:
        from lmhead_tui.tui.screens.repair.screen import RepairScreen

        self._session.model.origin.require_weights()
        self._switch_to(RepairScreen)

    def do_compare(self) -> None:
        from lmhead_tui.tui.screens.compare.screen import CompareScreen

        def compare(other: str) -> None:
            self._explorer.open(CompareScreen(self._session, other.strip()))

        self._session.model.origin.require_weights()
        field = Field("Compare with", hint="A Hub id, a folder or a weights file.")
        self._screen.ask([field], compare)

    def _switch_to(self, kind: type[ModelScreen]) -> None:
        """Goes back to a screen of this kind if one is open, so that they never pile up."""
        stack = self._screen.app.screen_stack
        places = [place for place, screen in enumerate(stack) if type(screen) is kind]
        if not places:
            self._explorer.open(kind(self._session))
            return
        for _ in stack[places[-1] + 1 :]:
            self._explorer.back()
