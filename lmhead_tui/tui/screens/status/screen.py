"""Whether anything blocks a release, what was found and decided, and what to do next."""

from collections.abc import Iterator, Sequence

from rich.style import Style

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.adverts.run import find_adverts
from lmhead_tui.features.diagnose.accepting import accept_rule
from lmhead_tui.signoff.gate import Check
from lmhead_tui.tui.screens.status.topics import SensitiveTopicsPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, GOOD, KEY, PLAIN, WARNING, Line, line, wrapped
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane, TextPane
from lmhead_tui.vocabulary.literal import literal

_WIDEST = 100
_STYLES = {"error": ALERT, "warning": WARNING}


class ConclusionPane(TextPane):
    HELP = (
        "The same conclusion as `lmhead check` and the report's first page. An error blocks a "
        "release until it is repaired, or accepted with a reason. A warning does not."
    )
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        super().__init__(host, "Conclusion", self._lines)
        repair = ["repair"] * host.model.has_weights
        accept = ["dismiss accept a problem"] * bool(host.session.check.problems)
        self.HINTS = ("sign", *repair, *accept)
        self._made: tuple[object, list[Line]] = (None, [])

    def _check(self) -> Check:
        return self.host.session.check

    def _lines(self, width: int) -> list[Line]:
        model, width = self.host.model, min(width, _WIDEST)
        state = width, model.review.generation, id(model.repeats), self.host.session.all_revealed
        if self._made[0] != state:
            self._made = state, list(self._written(width))
        return self._made[1]

    def _written(self, width: int) -> Iterator[Line]:
        def indented(text: str, style: Style = PLAIN) -> list[Line]:
            return [line("  ", row) for row in wrapped(literal(text), width - 2, style)]

        model, check = self.host.model, self._check()
        conclusion = self.host.session.conclusion
        yield from wrapped(conclusion.headline, width, ALERT if conclusion.blocked else GOOD + BOLD)
        for problem in check.problems:
            yield []
            yield line((problem.state, _STYLES.get(problem.state, DIM)), (f" {problem.rule}", BOLD))
            yield from indented(problem.message)
            yield from indented(
                f"Reason: {problem.accepted}" if problem.accepted else problem.remedy
            )
        yield from ([], line(("Next", BOLD)))
        for step in conclusion.next_steps:
            way = self.host.keymap.label(step.action) if step.action else f"lmhead {step.command}"
            yield line("  ", (way, KEY), f"  {step.text}")
        sections = {
            "Found": [*conclusion.found, *find_adverts(model).sentences[1:]],
            "Decided": [*conclusion.decided, *(one.message for one in check.conflicts)],
            "Bear in mind": check.warnings,
        }
        for title, sentences in sections.items():
            if sentences:
                yield from ([], line((title, BOLD)))
                yield from (row for sentence in sentences for row in indented(sentence))

    def do_dismiss(self) -> None:
        problems = [problem for problem in self._check().problems if not problem.accepted]
        if not problems:
            raise LmheadError("There is no problem to accept.")

        def submit(reason: str, rule: str) -> None:
            accept_rule(self.host.model, rule, reason)
            self.host.say(f"Accepted {rule}. {self.host.keymap.label('undo')} undoes it.")

        rules = list(dict.fromkeys(problem.rule for problem in problems))
        fields = [
            Field("Reason", hint="Why it may be released as it is. The report lists it."),
            Field("Accept", choices=rules),
        ]
        self.host.ask(fields, submit)


class StatusScreen(ModelScreen):
    TAB = "status"
    DEFAULT_CSS = """
    StatusScreen ConclusionPane { height: 3fr; }
    StatusScreen SensitiveTopicsPane.-active { height: 3fr; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.HINTS = ("export", *["pane_2 sensitive topics"] * self.model.has_weights, "undo")
        self.topics = SensitiveTopicsPane(self)
        self.panes = [ConclusionPane(self), *[self.topics] * self.model.has_weights]

    def on_mount(self) -> None:
        if self.model.has_weights:
            self.topics.load()

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Problems need the room."""
        return [self.pane] if self.session.check.problems else self.panes

    def do_conclusion(self) -> None:
        self.do_back()

    def do_run(self) -> None:
        self.do_verify_top()

    def do_export(self) -> None:
        self.export("report")
