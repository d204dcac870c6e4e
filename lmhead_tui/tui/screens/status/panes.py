"""The text of the Status tab: the gate's result, and what the model did when it was run."""

from collections.abc import Iterator

from lmhead_tui.signoff.conclusion import NextStep, conclude
from lmhead_tui.signoff.finding import CheckpointFinding
from lmhead_tui.signoff.gate import Check
from lmhead_tui.tui.text import ALERT, BOLD, DIM, KEY, WARNING, Line, line, wrapped
from lmhead_tui.tui.widgets.model_screen import STATUS_STYLES, ModelScreen
from lmhead_tui.tui.widgets.pane import TextPane
from lmhead_tui.vocabulary.literal import literal

_WIDEST = 100
_BESIDE_STATUS = 12
_STYLES = {"error": ALERT, "warning": WARNING}


class StatusPane(TextPane):
    """The problems with their evidence, the next steps, and what was found and decided."""

    HELP = (
        "The same result as `lmhead check`. Broken: an error stands, until you repair it or accept "
        "it with a reason. Unchecked: a check has not been made. Review: tokens await a decision. "
        "Ready: nothing is left. A warning blocks nothing."
    )
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        super().__init__(host, "Status", self._lines)
        self._made: tuple[Check, object, list[Line]] | None = None

    def _lines(self, width: int) -> list[Line]:
        check, width = self.host.session.check, min(width, _WIDEST)
        rest = width, self.host.session.obstacle
        if not self._made or self._made[0] is not check or self._made[1] != rest:
            self._made = check, rest, list(self._written(check, width))
        return self._made[2]

    def _written(self, check: Check, width: int) -> Iterator[Line]:
        session = self.host.session
        conclusion = conclude(session.model, check, session.base)
        headline = literal(session.headline(self.host.keymap.label("run")))
        # The status line has it too, so it is repeated only where that may have cut it short.
        if len(headline) > width - _BESIDE_STATUS and not any(p.blocks for p in check.problems):
            yield from (*wrapped(headline, width, STATUS_STYLES[check.status]), [])
        for problem in check.problems:
            yield from (*_problem(problem, width), [])
        yield line(("Next", BOLD))
        ways = {step: self._way_to(step) for step in conclusion.next_steps}
        indent = max(map(len, ways.values()), default=0) + 2
        for step, way in ways.items():
            for place, row in enumerate(wrapped(step.text, width - indent - 2)):
                yield line("  ", (("" if place else way).ljust(indent), KEY), row)
        remarks = [warning for warning in check.warnings if warning not in check.unchecked]
        sections = {
            "Found": conclusion.found,
            "Decided": [*conclusion.decided, *(one.message for one in check.conflicts)],
            "Not checked": [*check.unchecked, *check.waived],
            "Bear in mind": remarks,
        }
        for title, sentences in sections.items():
            if sentences:
                yield from ([], line((title, BOLD)))
            for sentence in sentences:
                yield from _indented(sentence.removeprefix(f"{title}: "), width)

    def _way_to(self, step: NextStep) -> str:
        if step.action:
            return self.host.keymap.label(step.action)
        return f"lmhead {step.command}"


class RunPane(TextPane):
    """What the model did when it was run, or how to run it."""

    HELP = (
        "Evidence from running the model: how well it predicts a simple passage, whether its "
        "answers stop, and what it answered. The result is stored, and holds until a file changes."
    )
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        super().__init__(host, "The model's run", lambda width: list(self._lines(width)))

    def _lines(self, width: int) -> Iterator[Line]:
        check = self.host.session.check
        for sentence in check.run:
            yield from (*wrapped(literal(sentence), width), [])
        if check.unchecked and (obstacle := self.host.session.obstacle):
            yield from wrapped(literal(obstacle), width, WARNING)
        elif not check.run and self.host.session.can_run:
            yield from wrapped(
                f"The model has not been run. Press {self.host.keymap.label('run')} to load it, "
                "check all its files, and see whether it writes sense and stops.",
                width,
            )
        elif not check.run:
            yield from wrapped("There is no run to show. Pane 1 says what was checked.", width, DIM)


def _problem(problem: CheckpointFinding, width: int) -> Iterator[Line]:
    yield line((problem.state, _STYLES.get(problem.state, DIM)), (f" {problem.rule}", BOLD))
    yield from _indented(problem.message, width)
    for seen in problem.evidence:
        yield from _indented(seen, width, "  │ ")
    if problem.cause:
        yield from _indented(f"Likely cause: {problem.cause}", width)
    advice = f"Reason: {problem.accepted}" if problem.accepted else f"What to do: {problem.remedy}"
    yield from _indented(advice, width)


def _indented(text: str, width: int, margin: str = "  ") -> list[Line]:
    return [line((margin, DIM), row) for row in wrapped(literal(text), width - len(margin))]
