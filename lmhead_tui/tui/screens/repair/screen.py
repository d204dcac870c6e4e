"""Read a repair's plan and its tokens, see how it did on the model, and write it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.features.repair.run import repair
from lmhead_tui.features.repair.wording import WARNING, outcome, proof_remarks, proof_rows, sections
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, GOOD, PLAIN, Line, line, wrapped
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane, TextPane
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import TokenTable, id_column, token_column
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import some_ids

_HINTS = ("export write", "type options")
_STAYS = "stays"


class PlanPane(TextPane):
    """The steps of the repair, and what the trial found."""

    HELP = (
        "What a repair would change, and what it would leave. Each step is tried on the model. "
        "Nothing is written until you ask, and then only to a new folder."
    )
    HINTS = (*_HINTS, "pane_2 tokens")


class TouchedPane(TablePane):
    """The tokens that the repair changes or leaves."""

    HELP = (
        "The tokens of each step, and then those that stay as they are. Dismiss a glitch "
        "to keep it, and make the plan again."
    )
    HINTS = (*_HINTS[:1], "dismiss", "repair plan again", "open detail", "pane_1 plan")

    def __init__(self, host: ModelScreen) -> None:
        self._actions: dict[int, list[str]] = {}
        columns = [
            id_column(host.session),
            Column("step", 20, lambda key: ", ".join(self._actions[key]), right=False),
            token_column(host.session),
        ]
        super().__init__(host, TokenTable(host, columns, empty="No token is changed."), "Tokens")

    def show(self, result: Repair, rows: int) -> None:
        """A token that has no row yet is named in the plan alone."""
        self._actions = {}
        for step in result.steps:
            for token_id in step.ids:
                self._actions.setdefault(token_id, []).append(step.action)
        for token_id in (token_id for left in result.left for token_id in left.ids):
            self._actions.setdefault(token_id, [_STAYS])
        self.table.show([key for key in self._actions if key < rows], keep=True)


class RepairScreen(ModelScreen):
    """The plan of a repair, which can be changed, tried and written."""

    DEFAULT_CSS = """
    RepairScreen.-wide #panes { layout: horizontal; }
    RepairScreen.-wide PlanPane { width: 3fr; }
    RepairScreen.-wide TouchedPane { width: 2fr; }
    """
    HINTS = ()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._request = Request()
        self._result: Repair | None = None
        self._instead = "Making the plan…"
        """Shown until there is a result."""
        self.plan = PlanPane(self, "Repair", lambda width: list(self._lines(width)))
        self.touched = TouchedPane(self)
        self.panes = [self.plan, self.touched]

    def on_mount(self) -> None:
        """Make the default plan."""
        self.attempt(self.do_repair)

    def do_repair(self) -> None:
        """Make the plan again."""
        self._start(self._request)

    def do_type(self) -> None:
        """Ask for the repair's options, and make the plan with them."""

        def plan(
            flagged: str, glitches: str, scripts: str, against: str, engine: str, run: str
        ) -> None:
            self._start(
                Request(
                    flagged=flagged == "yes",
                    scripts=scripts.replace(",", " ").split(),
                    against=against.strip() or None,
                    merges_only=engine == "yes",
                    keep_glitches=glitches == "no",
                    run=None if run == "yes" else False,
                )
            )

        self.refuse_while_busy()
        now = self._request
        fields = [
            _switch("Flagged", now.flagged, "Retire and silence the tokens flagged in review."),
            _switch("Glitches", not now.keep_glitches, "Retire and silence verified glitches."),
            Field("Scripts", " ".join(now.scripts), "Writing systems to silence, such as han."),
            Field(
                "Base model",
                str(now.against or ""),
                "The model that this was tuned from.",
            ),
            _switch("Merges only", now.merges_only, "Retire only in ways that llama.cpp honours."),
            _switch("Run the model", now.run is not False, "Try each step, if the model fits."),
        ]
        self.ask(fields, plan)

    def do_run(self) -> None:
        """Try the plan on the model, once the user agrees to any download."""
        self.refuse_while_busy()
        question = "Try the plan on the model, and download its weights if they are not here?"
        self.confirm(question, lambda: self._start(replace(self._request, run=True)))

    def do_export(self) -> None:
        """Ask for a folder, and write the repaired model to it."""

        def write(folder: str) -> None:
            self._start(replace(self._request, output=folder.strip()))

        self.refuse_while_busy()
        name = f"{Path(self.model.name).name}-repaired"
        self.ask([Field("Folder", name, "A new or empty one.")], write)

    def _start(self, request: Request) -> None:
        def show(result: Repair) -> None:
            self._request = replace(request, output=None)
            self._result = result
            self.touched.show(result, self.model.rows)
            self.plan.do_top()
            if result.output:
                self.activate(self.plan)

        def fail(why: str) -> None:
            self._instead = why
            if self._result:
                self.say(why, ALERT)

        self.refuse_while_busy()
        request.check()
        self.run_job(lambda progress: repair(self.model, request, progress), show, fail)

    def _lines(self, width: int) -> Iterator[Line]:
        if not (result := self._result):
            yield from wrapped(self._instead, width, DIM)
            return
        if news := " ".join(outcome(result)):
            yield from (*wrapped(literal(news), width, GOOD), [])
        if result.cannot_write:
            refusal = f"This is a plan only. {result.cannot_write}"
            yield from (*wrapped(literal(refusal), width, ALERT), [])
        if proof := result.proof:
            rows = [("Trial", "before", "after"), *proof_rows(proof)]
            for place, (name, before, after) in enumerate(rows):
                yield line((f"{name:<37}{before:>8}{after:>9}", PLAIN if place else BOLD))
            for sentence in proof_remarks(proof):
                yield from wrapped(
                    literal(sentence), width, ALERT if sentence.startswith(WARNING) else DIM
                )
            yield []
        for title, paragraphs in sections(result).items():
            yield line((title, BOLD))
            for one in paragraphs:
                if one.action:
                    yield line((one.action, GOOD))
                for place, row in enumerate(wrapped(literal(one.text), width - 2)):
                    yield line("  " if place or one.action else "- ", row)
                if one.ids:
                    yield line((f"  {some_ids(one.ids)}", DIM))
            yield []


def _switch(label: str, is_on: bool, hint: str) -> Field:
    return Field(label, "yes" if is_on else "no", hint, ["no", "yes"])
