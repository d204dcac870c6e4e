"""A table of tokens, with the keys that act on tokens wherever they are shown."""

from collections.abc import Callable, Sequence

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit import decisions
from lmhead_tui.audit.decisions import Decided
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import BLUR_CATEGORIES, ROOT_CAUSES, Verdict
from lmhead_tui.tui import clipboard
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, DIM, GOOD, PLAIN, Line, line
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.searchable import Mask, SearchableTable
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.verifying import verify
from lmhead_tui.wording import counted

TOKEN_HINTS = ("flag", "dismiss", "annotate note", "reveal", "open detail")
_ASK_ABOVE = 200
_CAUSES_HINT = ", ".join(f"{letter} {meaning}" for letter, meaning in ROOT_CAUSES.items()) + "."


class TokenTable(SearchableTable):
    """A table keyed by token ids. A negative key is a heading, which the actions skip."""

    NUMBER = "token id"

    def rows_holding(self, tokens: Mask) -> Mask:
        """Mark the rows that show any of these tokens."""
        return tokens[self.keys.clip(0)] & (self.keys >= 0)

    def chosen(self) -> list[int]:
        """List the ids that an action applies to: the selection, or else the cursor's token."""
        rows = self.selection()
        ids = [key for key in self.keys[rows.start : rows.stop].tolist() if key >= 0]
        if not ids:
            raise LmheadError("There is no token here.")
        return ids

    def is_group_chosen(self) -> bool:
        """Say whether the cursor is on a row that stands for a whole group of tokens."""
        return False

    def decided(self) -> None:
        """React to a decision, for example by moving on to the next token."""

    def do_select(self) -> None:
        """Start a selection at the cursor, or drop it."""
        self.anchor = self.cursor if self.anchor is None else None

    def do_select_all(self) -> None:
        """Select every row, or drop the selection."""
        self.anchor = len(self.keys) - 1 if self.anchor is None else None
        if self.anchor is not None:
            self.move(0)

    def do_cancel(self) -> None:
        """Drop the selection or, with none, do what the screen does."""
        if self.anchor is None:
            self.host.do_cancel()
        self.anchor = None

    def do_open(self) -> None:
        """Open the detail of the cursor's token."""
        self.chosen()
        if self.key is not None and self.key >= 0:
            self.host.explorer.show_token(self.session, self.key)

    def do_flag(self) -> None:
        """Flag the chosen tokens, or take their flags off."""
        self._toggle("flagged", "Flag")

    def do_dismiss(self) -> None:
        """Dismiss the chosen tokens, or take that back."""
        self._toggle("dismissed", "Dismiss")

    def _toggle(self, verdict: Verdict, verb: str) -> None:
        model, ids = self.session.model, self.chosen()
        again = decisions.would_repeat(model, ids, verdict)

        def act() -> None:
            if again:
                decisions.undecide(model, again)
                self._done(f"No longer {verdict}", again, decisions.still_covered(model, again))
            else:
                decided = self._decide(ids, verdict)
                self._done(verdict.capitalize(), decided.ids, decided.remarks)

        self._after_asking("Take back the decision on" if again else verb, ids, act)

    def do_annotate(self) -> None:
        """Ask for a note, a category and a root cause for the chosen tokens."""
        session, ids = self.session, self.chosen()
        earlier = session.model.own_decisions.get(ids[0]) if len(ids) == 1 else None
        shown = ["", "", ""]
        if earlier:
            prose = [session.prose(text, ids[0]) for text in (earlier.note, earlier.category)]
            shown = [*prose, earlier.root_cause or ""]

        def save(*typed: str) -> None:
            # What was not edited stays as stored, which may be more than the blurred form shown.
            note, category, cause = (
                None if a == b else a for a, b in zip(typed, shown, strict=True)
            )
            decided = self._decide(ids, verdict, note=note, category=category, root_cause=cause)
            self._done(f"Noted and {verdict}", decided.ids, decided.remarks)

        verdicts = {session.model.verdict(token_id) for token_id in ids}
        verdict: Verdict = "dismissed" if verdicts == {"dismissed"} else "flagged"
        fields = [
            Field(
                "Note", shown[0], f"A note also records {counted(len(ids), 'token')} as {verdict}."
            ),
            Field("Category", shown[1], "Optional: any name by which to group your decisions."),
            Field("Root cause", shown[2], f"Optional: {_CAUSES_HINT}"),
        ]
        self.host.ask(fields, save)

    def do_reveal(self) -> None:
        """Reveal the chosen tokens until the explorer closes, or hide them again."""
        session = self.session
        sensitive = {token_id for token_id in self.chosen() if session.category(token_id)}
        if not sensitive:
            self.host.say("Nothing is hidden here.")
        elif sensitive <= session.revealed:
            session.revealed -= sensitive
        else:
            self._after_asking("Reveal", [*sensitive], lambda: session.revealed.update(sensitive))

    def do_blur(self) -> None:
        """Mark the chosen tokens as sensitive, or as harmless, in the review."""
        session, ids = self.session, self.chosen()

        def set_to(category: str | None) -> None:
            decisions.set_blur(session.model, ids, category)
            session.revealed -= set(ids)
            self._done("Marked as sensitive" if category else "Marked as harmless", ids)

        if all(map(session.category, ids)):
            question = (
                f"Mark {counted(len(ids), 'token')} as harmless, and show the text from now on?"
            )
            self.host.confirm(question, lambda: set_to(None))
        else:
            ids = [token_id for token_id in ids if not session.category(token_id)]
            self.host.ask(
                [
                    Field(
                        "Hide as", hint="It stays hidden, in exports too.", choices=BLUR_CATEGORIES
                    )
                ],
                set_to,
            )

    def do_copy(self) -> None:
        """Copy the chosen tokens. A hidden one is copied as its id."""
        session, ids = self.session, self.chosen()
        hidden = sum(map(session.is_hidden, ids))
        text_of = session.model.vocabulary.text_of
        texts = [f"#{key}" if session.is_hidden(key) else text_of(key) for key in ids]
        clipboard.copy(self.host.app, "\n".join(texts))
        self.anchor = None
        remark = f". For the {hidden:,} hidden, only the id was copied" if hidden else ""
        self.host.say(f"Copied {counted(len(ids), 'token')}{remark}.")

    def do_verify(self) -> None:
        """Verify the chosen tokens on the model."""
        verify(self.host, self.session.model, self.chosen())
        self.anchor = None

    def _decide(self, ids: list[int], verdict: Verdict, **details: str | None) -> Decided:
        session = self.session
        return decisions.decide(
            session.model,
            ids,
            verdict,
            unseen=set(filter(session.is_hidden, ids)),
            as_group=self.is_group_chosen(),
            **details,
        )

    def _after_asking(self, verb: str, ids: Sequence[int], act: Callable[[], None]) -> None:
        if len(ids) > _ASK_ABOVE:
            self.host.confirm(f"{verb} {len(ids):,} tokens?", act)
        else:
            act()

    def _done(self, what: str, ids: Sequence[int], remarks: Sequence[str] = ()) -> None:
        self.anchor = None
        tokens = f"id {ids[0]}" if len(ids) == 1 else counted(len(ids), "token")
        self.host.say(" ".join([f"{what}: {tokens}.", *remarks]))
        self.decided()


def id_column(session: Session, needs: int = 0) -> Column:
    """Make the column of token ids, which a table narrower than `needs` leaves out."""
    return Column("id", max(len(str(session.model.rows - 1)), 2), str, needs=needs)


def token_column(session: Session, gloss: bool = True) -> Column:
    """Make the column of the review's mark and the token, which goes last and takes the rest.

    With `gloss`, a token is followed by its meaning if it is sensitive, and by the words in which
    it was verified if it is a piece.
    """

    def cell(key: int) -> Line:
        words = session.words_with(key) if gloss else ""
        return line(session.mark(key), " ", session.token(key, gloss), (f"  {words}", DIM))

    return Column("  token", 0, cell)


def score_columns(session: Session) -> list[Column]:
    """Make the columns for the glitch score, WPS, the outcome of `verify`, and the token's kind.

    A ! marks a score past the cut, and a ✓ one that is past it but was verified fine.
    """
    model = session.model

    def score(key: int) -> Line:
        text = f"{model.analysis.glitches.scores[key]:z.1f}"
        if not model.likely[key]:
            return line((f"{text} ", PLAIN))
        is_fine = model.repeats[key] >= GLITCH_BELOW
        return line((f"{text}✓", GOOD) if is_fine else (f"{text}!", ALERT))

    def wps(key: int) -> str:
        value = float(model.spectrum.wps[key])
        return f"{value:#.4g}{'!' if value < model.wps.threshold else ' '}"

    def verified(key: int) -> Line:
        probability = float(model.repeats[key])
        if probability < GLITCH_BELOW:
            return line(("glitch", ALERT))
        return line(("fine", GOOD)) if probability >= GLITCH_BELOW else line(("-", DIM))

    def kind(key: int) -> Line:
        return line((model.vocabulary.kind_of(key), DIM))

    kind_column = Column("kind", 11, kind, right=False, needs=56)
    if not model.has_weights:
        return [kind_column]
    return [
        Column("score ", 7, score),
        Column("WPS ", 8, wps),
        Column("verified", 8, verified, right=False, needs=66),
        kind_column,
    ]
