"""Two models' heads against each other."""

from collections.abc import Sequence

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import open_model
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS
from lmhead_tui.features.compare.pair import pair_models, with_topics
from lmhead_tui.features.compare.result import Pairing
from lmhead_tui.progress import Progress
from lmhead_tui.review.store import Review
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

    HINTS = ("swap", "undo", "export")

    def __init__(
        self,
        session: Session,
        other: str | Model,
        n: int = PAPER_VECTORS,
        k: int = PAPER_K,
        pairing: Pairing = "matched",
    ) -> None:
        super().__init__(session)
        self._other, self._swapped = other, False
        self._n, self._k, self._pairing = n, k, pairing
        self._generations: dict[Review, int] = {}
        self._done: list[Review] = []
        self._undone: list[Review] = []
        self.summary, self.changes = SummaryPane(self), ChangesPane(self)
        self.clusters = PairedClustersPane(self)
        self.vectors = PairedVectorsPane(self, lambda: self.activate(self.clusters))
        self.panes = [self.summary, self.vectors, self.clusters, self.changes]

    def layout_order(self) -> Sequence[Pane]:
        return [self.summary, self.changes, self.vectors, self.clusters]

    def shown_when_narrow(self) -> Sequence[Pane]:
        paired = [self.vectors, self.clusters]
        return paired if self.pane in paired else [self.pane]

    def banner(self) -> list[Line]:
        if not self.compared:
            return super().banner()[:1]
        a, b = self.compared.comparison.a, self.compared.comparison.b
        names = [literal(one.label) for one in (a, b)]
        if sum(map(len, names)) > self.app.size.width // 2:
            names = [name.rpartition("@")[0] or name for name in names]
        shapes = " → ".join(f"{one.vocab_size:,} x {one.hidden_size:,}" for one in (a, b))
        return [line(("A ", DIM), (names[0], BOLD), ("  B ", DIM), (names[1], BOLD)), line(shapes)]

    def status(self) -> Line:
        if not self.compared:
            return super().status()
        in_a, in_b = (len(one.model.with_verdict("flagged")) for one in self._sides())
        flags = f"⚑ A {in_a:,} B {in_b:,}  ", ALERT if in_a + in_b else DIM
        return line(("REVEALED  " * self.session.all_revealed, SENSITIVE), flags)

    def on_mount(self) -> None:
        self._load()

    def redraw(self) -> None:
        if changed := self._changed_reviews():
            self._done += changed
            self._undone.clear()
        if self.compared:
            self.compared.refresh()
        super().redraw()

    def _load(self) -> None:
        session, other, swapped = self.session, self._other, self._swapped

        def work(progress: Progress) -> tuple[Model, Compared]:
            model = (
                open_model(other, session.settings, progress) if isinstance(other, str) else other
            )
            a, b = (session.model, model) if swapped else (model, session.model)
            pair = with_topics(pair_models(a, b, self._n, self._k, progress), progress)
            return model, Compared(pair, self._pairing, session, swapped, progress)

        def failed(why: str) -> None:
            if self.waiting is waiting:  # Or else another comparison has taken this one's place.
                keys = self.keymap
                remedy = f"Press {keys.label('compare')} to name a model again, or "
                remedy += (
                    f"{keys.label('back')} to go {'out' if self.way_back == 'quit' else 'back'}."
                )
                self.waiting = [(why, ALERT), (remedy, PLAIN)]

        self.stop_jobs()
        name = other if isinstance(other, str) else other.label
        self.compared = None
        self.waiting = waiting = [(literal(f"Comparing {self.model.label} with {name}…"), DIM)]
        self.run_job(work, lambda result: self._show(*result), failed)

    def _show(self, other: Model, compared: Compared) -> None:
        self._other, self.compared = other, compared
        self._changed_reviews()
        for pane in (self.summary, self.vectors, self.changes):
            pane.start(compared)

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
        self._undone.append(self._done.pop() if self._done else self.model.review)
        self._report_step("undo", "Undid", self._undone[-1].undo())
        self._changed_reviews()

    def do_redo(self) -> None:
        self._done.append(self._undone.pop() if self._undone else self.model.review)
        self._report_step("redo", "Redid", self._done[-1].redo())
        self._changed_reviews()

    def do_reveal_all(self) -> None:
        if self.session.all_revealed:
            for side in self._sides():
                side.revealed.clear()
        super().do_reveal_all()

    def do_export(self) -> None:
        if self.compared:
            ask_to_export(self, self.compared.b.model, self.compared.a.model)
        else:
            super().do_export()

    def do_swap(self) -> None:
        self._swapped = not self._swapped
        self._load()

    def do_compare(self) -> None:
        def compare(other: str) -> None:
            self._other, self._swapped, self._pairing = other.strip(), False, "matched"
            self._load()

        typed = self._other if isinstance(self._other, str) else ""
        self.ask([Field("Compare with", typed, "A Hub id, a folder or a weights file.")], compare)
