"""The Status tab: whether the model may be released, what it did when run, and what to do next."""

from collections.abc import Sequence
from functools import partial

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.accepting import accept_rule
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.inference.policy import RunPolicy, weights_are_here
from lmhead_tui.signoff.status import diagnose_open
from lmhead_tui.tui.screens.status.panes import RunPane, StatusPane
from lmhead_tui.tui.screens.status.topics import SensitiveTopicsPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane


class StatusScreen(ModelScreen):
    """The same result as `lmhead check`. The model runs only when the user asks."""

    TAB = "status"
    DEFAULT_CSS = """
    StatusScreen StatusPane { height: 2fr; }
    StatusScreen.-wide #panes { layout: grid; grid-size: 2 2; grid-columns: 3fr 2fr; }
    StatusScreen.-wide.-one-pane #panes { grid-size: 1 1; }
    StatusScreen.-wide #panes Pane { height: 100%; }
    StatusScreen.-wide StatusPane { row-span: 2; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.report, self.run = StatusPane(self), RunPane(self)
        self.topics = SensitiveTopicsPane(self)
        self.panes = [self.report, *[self.run, self.topics] * self.model.has_weights]
        self.set_class(len(self.panes) == 1, "-one-pane")
        self._topics_asked_for = not self.model.has_weights

    def hints(self) -> Sequence[str]:
        """List the keys that fit the model's present state."""
        has_weights, problems = self.model.has_weights, self.session.status.problems
        return (
            *["run run the model"] * self.session.can_run,
            *["next_pane next pane"] * has_weights,
            *["repair"] * any(problem.repairable for problem in problems),
            *["dismiss accept a problem"] * bool(problems),
            "sign",
            "export report",
            "undo",
        )

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Show the run under the status, unless problems need the room."""
        has_room = self.report.active and not self.session.status.problems
        return self.panes[:2] if has_room else [self.pane]

    def redraw(self) -> None:
        """Draw the screen. Finding topics is slow, so it waits until their pane is in view."""
        super().redraw()
        if self.topics.display and not self._topics_asked_for:
            self._topics_asked_for = True
            self.attempt(self.topics.load)

    def do_conclusion(self) -> None:
        """Go back, so that the key which shows the status also puts it away."""
        self.do_back()

    def do_export(self) -> None:
        """Ask what to export, with the report chosen."""
        self.export("report")

    def do_diagnose(self) -> None:
        """Make every check of `lmhead diagnose`, and ask first if that needs a download."""
        self.model.origin.require_weights()
        self.refuse_while_busy()
        if weights_are_here(self.model.origin):
            self._diagnose(RunPolicy())
        else:
            question = "Download all the model's weights, and run it?"
            self.confirm(question, partial(self._diagnose, RunPolicy(run=True)))

    def _diagnose(self, policy: RunPolicy) -> None:
        def done(found: Diagnosis) -> None:
            self.session.refresh()
            self.report.do_top()
            self.session.obstacle = " ".join(dict.fromkeys(one.reason for one in found.unchecked))

        diagnose = partial(diagnose_open, self.model, self.session.base, policy=policy)
        self.run_job(lambda progress: diagnose(progress=progress), done)

    def do_dismiss(self) -> None:
        """Accept a problem, with a reason, so that it no longer blocks a release."""
        rules = list(dict.fromkeys(problem.rule for problem in self.session.status.problems))
        if not rules:
            raise LmheadError("There is no problem to accept.")

        def submit(reason: str, rule: str) -> None:
            base = self.session.base
            accept_rule(self.model, rule, reason, base.origin if base else None)
            self.say(f"Accepted {rule}. {self.keymap.label('undo')} undoes it.")

        fields = [
            Field("Reason", hint="Why the model may be released as it is. The report lists it."),
            Field("Accept", choices=rules),
        ]
        self.ask(fields, submit)
