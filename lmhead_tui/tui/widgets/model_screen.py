"""What every screen of an open model has: its header, the review's keys, the other screens."""

from collections import Counter
from collections.abc import Sequence

from lmhead_tui.review.store import Change
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, KEY, SENSITIVE, WARNING, Line, line
from lmhead_tui.tui.widgets.review_forms import ask_for_standing, ask_to_sign, offer_earlier_review
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_SCREENS = ("topics", "queue", "vocabulary", "suggestions", "compare", "logits")
_SCREENS_WITHOUT_WEIGHTS = ("queue", "vocabulary")
_POLL_SECONDS = 2


def _spaced(parts: Sequence[Line]) -> Line:
    return line(*(line("  " * bool(place), part) for place, part in enumerate(parts)))


class ModelScreen(PaneScreen):
    HINTS: Sequence[str] = ("queue", "conclusion", "undo", "export")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = session.model

    def banner(self) -> list[Line]:
        model, notes = self.model, len(self.model.analysis.notes)
        names = _SCREENS if model.has_weights else _SCREENS_WITHOUT_WEIGHTS
        screens = [line((self.keymap.label(name), KEY), (f" {name}", DIM)) for name in names]
        facts = [line(counted(model.rows, "token")), line("tokenizer alone")]
        if model.has_weights:
            head = model.analysis.head
            facts = [
                line(f"{model.rows:,} x {len(model.spectrum.mean_row):,}"),
                line("tied" if head.tied else "untied", " + norm" * model.origin.options.fold_norm),
                line((model.analysis.device, DIM)),
            ]
        return [
            line((literal(model.label), BOLD)),
            *facts,
            *([line((self.keymap.label("about"), KEY), " ", counted(notes, "note"))] * bool(notes)),
            # In two parts, so that a long name still leaves room for the first.
            line("  ", _spaced(screens[:3])),
            _spaced(screens[3:]),
        ]

    def status(self) -> Line:
        flagged = len(self.model.with_verdict("flagged"))
        return line(
            ("REVEALED  " * self.session.all_revealed, SENSITIVE),
            self._problem_count(),
            (f"{flagged:,} flagged  ", ALERT if flagged else DIM),
        )

    def _problem_count(self) -> Line:
        """The errors or, if there are none, the warnings."""
        states = Counter(problem.state for problem in self.session.problems)
        for state, style in (("error", ALERT), ("warning", WARNING)):
            if states[state]:
                key = self.keymap.label("conclusion")
                return line((key, KEY), (f" {counted(states[state], state)}  ", style))
        return []

    def on_mount(self) -> None:
        # It sends nothing to the terminal unless another process has changed the review.
        self.set_interval(_POLL_SECONDS, self._poll_review)
        if not self.session.greeted:
            self.session.greeted = True
            offer_earlier_review(self, self.model)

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
            self.say(f"{past} the change to {change.describe()}.")
            self.stepped(change)

    def do_reveal_all(self) -> None:
        session = self.session
        if session.all_revealed:
            session.all_revealed = False
            session.revealed.clear()
        else:
            question = "Reveal all sensitive text? It may stay in logs of this terminal."
            self.confirm(question, lambda: setattr(session, "all_revealed", True))

    def do_reveal_ordinary(self) -> None:
        hits, revealed = self.model.sensitivity.hits, self.session.revealed
        ordinary = {token_id for token_id, hit in hits.items() if hit.tier == "ordinary"}
        if not ordinary:
            self.say("No hidden token is an ordinary word.")
        elif ordinary <= revealed:
            revealed -= ordinary
            self.say("The ordinary words are hidden again.")
        else:
            revealed |= ordinary
            self.say(f"Revealed {counted(len(ordinary), 'ordinary word')}, and nothing explicit.")

    def do_standing(self) -> None:
        ask_for_standing(self, self.model)

    def do_sign(self) -> None:
        ask_to_sign(self, self.model)

    def do_export(self) -> None:
        from lmhead_tui.tui.widgets.export_form import ask_to_export

        ask_to_export(self, self.model)
