"""What every screen of an open model has: its header, and the keys for the whole review."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lmhead_tui.features.diagnose.result import Status
from lmhead_tui.review.store import Change
from lmhead_tui.tui.keymap import TABS
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, GOOD, KEY, SENSITIVE, WARNING, Line, line
from lmhead_tui.tui.widgets.bars import Heading
from lmhead_tui.tui.widgets.review_forms import ask_for_standing, ask_to_sign, offer_earlier_review
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.tui.widgets.verifying import verify_top
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

if TYPE_CHECKING:
    from lmhead_tui.features.topics.result import Topics

_WITHOUT_WEIGHTS = ("status", "review", "tokens")
_POLL_SECONDS = 2
STATUS_STYLES = {
    Status.BROKEN: ALERT,
    Status.UNCHECKED: WARNING + BOLD,
    Status.REVIEW: WARNING + BOLD,
    Status.READY: GOOD + BOLD,
}


class ModelScreen(PaneScreen):
    """A screen that shows something of one open model."""

    HINTS: Sequence[str] = ("undo", "export")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = session.model
        self.tabs: Sequence[str] = list(TABS) if self.model.has_weights else _WITHOUT_WEIGHTS
        self._wants_topics: tuple[Callable[[Topics], None], Callable[[str], None]] | None = None

    def heading(self) -> Heading:
        """Give the model's name, its tabs and its status."""
        name = Path(self.model.name).name
        return Heading(name, self.status_line(), self.tabs, self._facts(), self.counts())

    def status_line(self) -> Line:
        """Say in one sentence whether the model can be released."""
        runs_its_own = hasattr(self, "do_run")  # Then that key does not make the checks.
        key = self.keymap.label("diagnose" if runs_its_own else "run")
        headline = literal(self.session.headline(key))
        word = re.split("[:,]", headline)[0]
        return line((word, STATUS_STYLES[self.session.status.status]), headline[len(word) :])

    def counts(self) -> Line:
        """Give the right of the status line."""
        flagged = len(self.model.with_verdict("flagged"))
        details = line((self.keymap.label("conclusion"), KEY), " details")
        return line(
            ("  REVEALED" * self.session.all_revealed, SENSITIVE),
            (f"  {flagged:,} flagged" * bool(flagged), ALERT),
            line("  ", details) if self.TAB != "status" else [],
        )

    def _facts(self) -> list[Line]:
        model, base = self.model, self.session.base
        facts = [f"against {base.label}"] if base else []
        if not model.has_weights:
            facts += ["tokenizer alone", counted(model.rows, "token")]
        else:
            tied = "tied" if model.analysis.head.tied else "untied"
            facts += [
                f"{model.rows:,} x {len(model.spectrum.mean_row):,}",
                tied + " + norm" * model.origin.options.fold_norm,
                (model.origin.location.revision or "")[:7],
                model.analysis.device,
            ]
        notes = len(model.analysis.notes)
        about = line((self.keymap.label("about"), KEY), " ", counted(notes, "note"))
        return [*[about] * bool(notes), *(line((literal(fact), DIM)) for fact in facts if fact)]

    def with_topics(self, done: Callable[["Topics"], None], explain: Callable[[str], None]) -> None:
        """Call `done` with the model's topics. Until then, `explain` gets why there are none.

        All screens share one search, which no other job interrupts. If the user stops it, it
        starts again when this screen next comes into view.
        """
        from lmhead_tui.features.topics.run import cached_topics, find_topics

        def found(topics: "Topics") -> None:
            self._wants_topics = None
            done(topics)

        def failed(why: str) -> None:
            explain(f"{why} Come back to this screen to try again.")

        self._wants_topics = done, explain
        if (topics := cached_topics(self.model)) is not None:
            found(topics)
        else:
            explain("Finding the topics…")
            work = partial(find_topics, self.model)
            self.run_job(work, found, failed, background=True, shared="topics")

    def on_screen_resume(self) -> None:
        """Take up a search for topics that was stopped."""
        if self._wants_topics:
            self.attempt(partial(self.with_topics, *self._wants_topics))

    def on_mount(self) -> None:
        """Begin to watch for changes made elsewhere, and offer any earlier review."""
        # It sends nothing to the terminal unless another process has changed the review.
        self.set_interval(_POLL_SECONDS, self._poll_review)
        if not self.session.greeted:
            self.session.greeted = True
            offer_earlier_review(self, self.model)

    def _poll_review(self) -> None:
        if self.is_current:
            self.attempt(self._take_in_others)

    def _take_in_others(self) -> None:
        self.session.refresh()

    def stepped(self, change: Change) -> None:
        """React to an undo or a redo, for example by moving the cursor to what it changed."""

    def do_undo(self) -> None:
        """Undo the last change to the review."""
        self._report_step("undo", "Undid", self.model.review.undo())

    def do_redo(self) -> None:
        """Redo the change that was last undone."""
        self._report_step("redo", "Redid", self.model.review.redo())

    def _report_step(self, verb: str, past: str, change: Change | None) -> None:
        if change is None:
            self.say(f"Nothing to {verb}.")
        elif not change:
            self.say("Someone else has changed that decision since, so it was left as it is.")
        else:
            self.say(f"{past} the change to {change.describe()}.")
            self.stepped(change)

    def do_reveal_all(self) -> None:
        """Reveal all the hidden tokens, once the user agrees, or hide them again."""
        session = self.session
        if session.all_revealed:
            session.all_revealed = False
            session.revealed.clear()
        else:
            question = "Reveal all sensitive text? It may stay in logs of this terminal."
            self.confirm(question, lambda: setattr(session, "all_revealed", True))

    def do_reveal_ordinary(self) -> None:
        """Reveal only the ordinary words, or hide them again."""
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
        """Ask for a standing decision."""
        ask_for_standing(self, self.session)

    def do_sign(self) -> None:
        """Ask for a name and a statement, and sign."""
        ask_to_sign(self, self.session)

    def do_verify_top(self) -> None:
        """Verify the top glitch candidates on the model."""
        verify_top(self, self.model)

    def export(self, first: str | None = None) -> None:
        """Ask what to export, with the format named `first` chosen."""
        from lmhead_tui.tui.widgets.export_form import ask_to_export

        ask_to_export(self, self.model, self.session.base, first=first)

    def do_export(self) -> None:
        """Ask what to export."""
        self.export()

    def do_report(self) -> None:
        """Ask where to write the report."""
        self.export("report")

    def do_ban_list(self) -> None:
        """Ask which ban list to write, and where."""
        self.export("transformers")
