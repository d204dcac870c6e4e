"""What every screen of an open model has: its header, the review's keys, the other screens."""

from collections.abc import Sequence

from lmhead_tui.review.store import Change
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, KEY, SENSITIVE, Line, line
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_SCREENS = ("queue", "vocabulary", "suggestions", "compare", "logits")
_POLL_SECONDS = 2


class ModelScreen(PaneScreen):
    HINTS: Sequence[str] = ("undo", "export")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = session.model

    def banner(self) -> list[Line]:
        model, head = self.model, self.model.analysis.head
        notes = len(model.analysis.notes)
        screens = [line((self.keymap.label(name), KEY), (f" {name}  ", DIM)) for name in _SCREENS]
        return [
            line((literal(model.label), BOLD)),
            line(f"{model.rows:,} x {len(model.spectrum.mean_row):,}"),
            line("tied" if head.tied else "untied", " + norm" * model.origin.options.fold_norm),
            line((literal(head.tensor), DIM)),
            *([line((self.keymap.label("about"), KEY), " ", counted(notes, "note"))] * bool(notes)),
            line((model.analysis.device, DIM)),
            line("   ", *screens),
        ]

    def status(self) -> Line:
        flagged = sum(one.verdict == "flagged" for one in self.model.decisions.values())
        revealed = "REVEALED  " * self.session.all_revealed
        return line((revealed, SENSITIVE), (f"{flagged:,} flagged  ", ALERT if flagged else DIM))

    def on_mount(self) -> None:
        # It sends nothing to the terminal unless another process has changed the review.
        self.set_interval(_POLL_SECONDS, self._poll_review)

    def _poll_review(self) -> None:
        if self.is_current:
            self.attempt(self._take_in_others)

    def _take_in_others(self) -> None:
        self.model.review.refresh()

    def stepped(self, change: Change) -> None:
        """Called after an undo or a redo."""

    def do_undo(self) -> None:
        self._report_step("undo", "Undid", self.model.review.undo())

    def do_redo(self) -> None:
        self._report_step("redo", "Redid", self.model.review.redo())

    def _report_step(self, verb: str, past: str, change: Change | None) -> None:
        if change is None:
            self.say(f"Nothing to {verb}.")
        elif not change:
            self.say("Someone else has changed that since, so it was left as it is.")
        else:
            tokens = len({*change.decisions, *change.blurs})
            self.say(f"{past} the change to {counted(tokens, 'token') if tokens else 'a note'}.")
            self.stepped(change)

    def do_reveal_all(self) -> None:
        session = self.session
        if session.all_revealed:
            session.all_revealed = False
            session.revealed.clear()
        else:
            question = "Reveal all sensitive text? It may stay in logs of this terminal."
            self.confirm(question, lambda: setattr(session, "all_revealed", True))

    def do_export(self) -> None:
        from lmhead_tui.tui.widgets.export_form import ask_to_export

        ask_to_export(self, self.model)
