"""The screen that compares two models: first the answer, and behind a key the tables."""

from collections.abc import Sequence
from functools import partial

from lmhead_tui.audit.opening import open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS
from lmhead_tui.features.compare.answer import trace_lineage, with_lessons
from lmhead_tui.features.compare.pair import pair_models, with_topics
from lmhead_tui.features.compare.result import Pairing
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress
from lmhead_tui.review.store import Review
from lmhead_tui.tui.screens.compare.answer import AnswerPane
from lmhead_tui.tui.screens.compare.changes import ChangesPane
from lmhead_tui.tui.screens.compare.clusters import PairedClustersPane
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import CompareHost
from lmhead_tui.tui.screens.compare.summary import SummaryPane
from lmhead_tui.tui.screens.compare.vectors import PairedVectorsPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, PLAIN, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.export_form import ask_to_export
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.pane import Pane
from lmhead_tui.vocabulary.literal import literal


class CompareScreen(CompareHost):
    """The open model is B, as in `report --against`, and `other` is the earlier one, A."""

    TAB = "compare"
    HINTS = ("type other model", "swap", "undo", "export")

    def __init__(
        self,
        session: Session,
        other: str | AuditState | None = None,
        n: int = PAPER_VECTORS,
        k: int = PAPER_K,
        pairing: Pairing = "matched",
        run: bool | None = None,
    ) -> None:
        super().__init__(session)
        self._other, self._swapped = other or session.base, False
        self._n, self._k, self._pairing = n, k, pairing
        self._policy = RunPolicy(run)
        self._generations: dict[Review, int] = {}
        self._done: list[Review] = []
        self._undone: list[Review] = []
        self.summary, self.changes = SummaryPane(self), ChangesPane(self)
        self.clusters = PairedClustersPane(self)
        self.vectors = PairedVectorsPane(self, lambda: self.activate(self.clusters))
        self.answer = AnswerPane(self)
        self.panes = [self.answer]

    def layout_order(self) -> Sequence[Pane]:
        """List the panes in the order in which the layout places them."""
        return [self.answer, self.summary, self.changes, self.vectors, self.clusters]

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Choose the panes for a small terminal."""
        paired = [self.vectors, self.clusters]
        return paired if self.pane in paired else [self.pane]

    def status_line(self) -> Line:
        """Say which model is A and which is B, once there are two."""
        if not self.compared:
            return super().status_line()
        a, b = self.compared.comparison.a, self.compared.comparison.b
        names = [literal(one.label) for one in (a, b)]
        if sum(map(len, names)) > self.app.size.width // 2:
            names = [name.rpartition("@")[0] or name for name in names]
        shapes = " → ".join(f"{one.vocab_size:,} x {one.hidden_size:,}" for one in (a, b))
        both = line(("A ", DIM), (names[0], BOLD), ("  B ", DIM), (names[1], BOLD))
        return line(both, (f"  {shapes}" * (self.app.size.width >= 120), DIM))

    def counts(self) -> Line:
        """Count the flags of both models, once there are two."""
        if not self.compared:
            return super().counts()
        in_a, in_b = (len(one.model.with_verdict("flagged")) for one in self._sides())
        flags = f"  flagged: A {in_a:,}, B {in_b:,}" * bool(in_a + in_b), ALERT
        return line(("  REVEALED" * self.session.all_revealed, SENSITIVE), flags)

    def on_mount(self) -> None:
        """Begin the comparison, or invite the user to name a model."""
        if self._other is not None:
            self._load()
            return
        invitation = (
            f"Press {self.keymap.label('type')} to name another model, such as the base of a "
            "fine-tune, and see how this one differs from it."
        )
        self.waiting = [(invitation, PLAIN)]
        self.redraw()

    def called_by_name(self) -> None:
        """Ask for the other model, unless one has been named."""
        if self._other is None:
            self.do_type()

    def redraw(self) -> None:
        """Note which review has changed, for undo, and draw."""
        if changed := self._changed_reviews():
            self._done += changed
            self._undone.clear()
        if self.compared:
            self.compared.refresh()
        self.set_class(self.answer in self.panes, "-one-pane")
        for pane in self.layout_order():
            if pane.display and pane not in self.panes:
                pane.display = False
        super().redraw()

    def _load(self) -> None:
        session, other, swapped = self.session, self._other, self._swapped
        if other is None:
            return

        def work(progress: Progress) -> tuple[AuditState, Compared]:
            model = (
                open_model(other, session.settings, progress) if isinstance(other, str) else other
            )
            a, b = (session.model, model) if swapped else (model, session.model)
            pair = with_topics(pair_models(a, b, self._n, self._k, progress), progress)
            answer = trace_lineage(pair, self._policy, progress)
            return model, Compared(pair, answer, self._pairing, session, swapped, progress)

        def failed(why: str) -> None:
            remedy = f"Press {self.keymap.label('type')} to name a model again."
            self.waiting = [(why, ALERT), (remedy, PLAIN)]

        self.stop_jobs()
        name = other if isinstance(other, str) else other.label
        self.compared = None
        self.waiting = [(literal(f"Comparing {self.model.label} with {name}…"), DIM)]
        self.run_job(work, lambda result: self._show(*result), failed)

    def _show(self, other: AuditState, compared: Compared) -> None:
        self._other, self.compared = other, compared
        self._changed_reviews()
        for pane in (self.summary, self.vectors, self.changes):
            pane.start(compared)
        self._run_models(self._policy)

    def _run_models(self, policy: RunPolicy) -> None:
        if compared := self.compared:
            work = partial(with_lessons, compared.pair, compared.answer, policy)
            self.run_job(work, compared.take_in, background=True)

    def do_run(self) -> None:
        """Run both models, and download their weights if need be."""
        if not self.jobs:
            self._run_models(RunPolicy(run=True))

    def do_tables(self) -> None:
        """Switch between the answer and the tables that compare the heads."""
        tables = [self.summary, self.vectors, self.clusters, self.changes]
        self.panes = tables if self.answer in self.panes else [self.answer]
        self.activate(self.panes[0])

    def _sides(self) -> list[Session]:
        return [self.compared.a, self.compared.b] if self.compared else []

    def _changed_reviews(self) -> list[Review]:
        """Since the last call. Each model has its own review, and undo goes through both."""
        before = self._generations
        self._generations = {one.model.review: one.model.review.generation for one in self._sides()}
        return [key for key, now in self._generations.items() if before.get(key, now) != now]

    def _take_in_others(self) -> None:
        for side in self._sides():
            side.model.review.refresh()
        self._changed_reviews()

    def do_undo(self) -> None:
        """Undo the last change to the review."""
        self._undone.append(self._done.pop() if self._done else self.model.review)
        self._report_step("undo", "Undid", self._undone[-1].undo())
        self._changed_reviews()

    def do_redo(self) -> None:
        """Redo the change that was last undone."""
        self._done.append(self._undone.pop() if self._undone else self.model.review)
        self._report_step("redo", "Redid", self._done[-1].redo())
        self._changed_reviews()

    def do_reveal_all(self) -> None:
        """Reveal the hidden tokens of both models, or hide them again."""
        if self.session.all_revealed:
            for side in self._sides():
                side.revealed.clear()
        super().do_reveal_all()

    def export(self, first: str | None = None) -> None:
        """Ask what to export of model B. Its report includes the comparison."""
        if self.compared:
            ask_to_export(self, self.compared.b.model, self.compared.a.model, first=first)
        else:
            super().export(first)

    def do_swap(self) -> None:
        """Swap A and B."""
        self._swapped = not self._swapped
        self._load()

    def do_type(self) -> None:
        """Ask for the model to compare with."""

        def compare(other: str) -> None:
            self._other, self._swapped, self._pairing = other.strip(), False, "matched"
            self._load()

        typed = self._other if isinstance(self._other, str) else ""
        self.ask([Field("Compare with", typed, "A Hub id, a folder or a weights file.")], compare)
