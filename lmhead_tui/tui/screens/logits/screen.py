"""Logit geometry: step through a text or a prompt, beside the summary of the whole run."""

import glob
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.contexts import Contexts, Prompter
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import Study, latest_study, study_logits
from lmhead_tui.progress import Progress
from lmhead_tui.tui.screens.logits.contexts import PositionsPane, PredictionsPane, SortedLogitsPane
from lmhead_tui.tui.screens.logits.explanation import ExplanationPane
from lmhead_tui.tui.screens.logits.host import LogitsHost
from lmhead_tui.tui.screens.logits.summary import StudyPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.export_form import ask_to_export
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.pane import Pane

_CONTEXTS_OFFERED = 2048


class LogitsScreen(LogitsHost):
    """The Logits tab."""

    TAB = "logits"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._prompter = Prompter(self.model)
        self.positions = PositionsPane(self)
        self.logits = SortedLogitsPane(self, self.positions)
        self.predictions = PredictionsPane(self, self.positions)
        self.summary = StudyPane(self)
        self.explanation = ExplanationPane(self, self.positions, self.predictions)
        self.panes = [self.logits, self.positions, self.predictions, self.summary]
        self.explanation.display = False
        self.activate(self.positions)

    def on_mount(self) -> None:
        """Show the latest stored run, if there is one."""
        self.positions.table.empty = self.invitation
        if study := latest_study(self.model):
            self._show(study)

    def layout_order(self) -> Sequence[Pane]:
        """List the panes in the order in which the layout places them."""
        return [self.logits, self.summary, self.positions, self.predictions, self.explanation]

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Choose the panes for a small terminal."""
        if self.summary.active or self.positions.contexts is None:
            return [self.pane]
        if self.explanation in self.panes and self.pane in (self.predictions, self.explanation):
            return [self.predictions, self.explanation]
        return [self.positions, self.predictions if self.predictions.active else self.logits]

    def _show(self, study: Study) -> None:
        self.study, self.explainer = study, None
        self.positions.show(study.contexts)
        self._set_fourth_pane(self.summary)

    def _set_fourth_pane(self, pane: Pane) -> None:
        """Show the summary for text files, or the explanation for a typed text."""
        self.panes[-1].display = False
        self.panes = [*self.panes[:-1], pane]
        hints = PredictionsPane.HINTS if pane is self.summary else PredictionsPane.TYPED_HINTS
        self.predictions.HINTS = hints

    def do_view(self) -> None:
        """Switch the explanation between topics and vectors."""
        if self.explanation not in self.panes:
            raise LmheadError(f"Type a text first, with {self.keymap.label('type')}.")
        self.explanation.do_view()

    def do_next(self) -> None:
        """Go to the next position."""
        self.positions.table.do_down()

    def do_previous(self) -> None:
        """Go to the previous position."""
        self.positions.table.do_up()

    def do_run(self) -> None:
        """Ask for text files, and run the model over them."""

        def run(files: str, contexts: str, temperature: str, weights: str) -> None:
            paths = _paths(files)
            try:
                most = int(contexts.replace(",", "")) if contexts.strip() else None
                protocol = SamplingPlan(most, temperature=float(temperature))
            except ValueError as error:
                raise LmheadError("Give numbers for the positions and the temperature.") from error

            def work(progress: Progress) -> Study:
                texts, untrained = texts_for(self.model, paths, progress), weights == "random"
                warnings.extend(warning for text in texts for warning in text.warnings)
                return study_logits(
                    self.model, texts, protocol, random_init=untrained, progress=progress
                )

            def show(study: Study) -> None:
                self._show(study)
                if warnings:
                    self.say(" ".join(warnings))

            warnings: list[str] = []
            self.protocol = protocol
            self.run_job(work, show)

        self.refuse_while_busy()
        fields = [
            Field("Text files", hint="Empty for the built-in text. Paths may hold a *."),
            Field("Positions", str(_CONTEXTS_OFFERED), "The most to measure. Empty for all."),
            Field("Temperature", f"{self.protocol.temperature:g}", "It divides the logits."),
            Field("Weights", hint="Random weights are a control.", choices=["trained", "random"]),
        ]
        self.ask(fields, run)

    def do_type(self) -> None:
        """Ask for a text, and explain what the model predicts for it."""

        def read(prompt: str) -> None:
            protocol = replace(self.protocol, contexts=None)
            self.run_job(
                partial(self._prompter.read, prompt, protocol), partial(show, prompt, protocol)
            )

        def show(prompt: str, protocol: SamplingPlan, contexts: Contexts) -> None:
            self._set_fourth_pane(self.explanation)
            self.explanation.load(self._prompter, prompt, protocol)
            self.positions.show(contexts)
            self.positions.table.do_bottom()
            self.activate(self.predictions)

        self.refuse_while_busy()
        self.ask(
            [Field("Text", hint="You will see what the model predicts after each token.")], read
        )

    def do_cancel(self) -> None:
        """Go from a typed text back to the run over files, or else do what any screen does."""
        if self.study and not self.jobs and self.positions.contexts is not self.study.contexts:
            self._show(self.study)
        else:
            super().do_cancel()

    def export(self, first: str | None = None) -> None:
        """Ask what to export, and offer the positions in view too."""
        ask_to_export(self, self.model, self.session.base, self.positions.contexts, first)


def _paths(typed: str) -> list[str]:
    """Split file names as a shell would, unless the whole text is one file's name."""
    if os.path.exists(os.path.expanduser(typed.strip())):  # noqa: PTH110, PTH111
        return [typed.strip()]
    try:
        patterns = map(os.path.expanduser, shlex.split(typed))
    except ValueError as error:
        raise LmheadError(f"Cannot read the file names: {error}.") from error
    return [path for one in patterns for path in sorted(glob.glob(one)) or [one]]  # noqa: PTH207
