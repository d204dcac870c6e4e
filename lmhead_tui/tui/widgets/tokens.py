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
    """Its keys are token ids. A negative key is a row of another sort, which the actions skip."""

    NUMBER = "token id"

    def rows_holding(self, tokens: Mask) -> Mask:
        return tokens[self.keys.clip(0)] & (self.keys >= 0)

    def chosen(self) -> list[int]:
        """The ids that an action applies to."""
        rows = self.selection()
        ids = [key for key in self.keys[rows.start : rows.stop].tolist() if key >= 0]
        if not ids:
            raise LmheadError("There is no token here.")
        return ids

    def decided(self) -> None:
        """Called after a decision."""

    def do_select(self) -> None:
        self.anchor = self.cursor if self.anchor is None else None

    def do_select_all(self) -> None:
        self.anchor = len(self.keys) - 1 if self.anchor is None else None
        if self.anchor is not None:
            self.move(0)

    def do_cancel(self) -> None:
        if self.anchor is None:
            self.host.do_cancel()
        self.anchor = None

    def do_open(self) -> None:
        self.chosen()
        if self.key is not None and self.key >= 0:
            self.host.explorer.show_token(self.session, self.key)

    def do_flag(self) -> None:
        self._toggle("flagged", "Flag")

    def do_dismiss(self) -> None:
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
            self._done(f"Saved, and {verdict}", decided.ids, decided.remarks)

        verdicts = {session.model.verdict(token_id) for token_id in ids}
        verdict: Verdict = "dismissed" if verdicts == {"dismissed"} else "flagged"
        fields = [
            Field("Note", shown[0], f"Saves {counted(len(ids), 'token')} as {verdict}."),
            Field("Category", shown[1], "Any name."),
            Field("Root cause", shown[2], _CAUSES_HINT),
        ]
        self.host.ask(fields, save)

    def do_reveal(self) -> None:
        session = self.session
        sensitive = {token_id for token_id in self.chosen() if session.category(token_id)}
        if not sensitive:
            self.host.say("Nothing is hidden here.")
        elif sensitive <= session.revealed:
            session.revealed -= sensitive
        else:
            self._after_asking("Reveal", [*sensitive], lambda: session.revealed.update(sensitive))

    def do_blur(self) -> None:
        session, ids = self.session, self.chosen()

        def set_to(category: str | None) -> None:
            decisions.set_blur(session.model, ids, category)
            session.revealed -= set(ids)
            self._done("Blurred" if category else "Unblurred", ids)

        if all(map(session.category, ids)):
            question = f"Show {counted(len(ids), 'token')} from now on, in exports too?"
            self.host.confirm(question, lambda: set_to(None))
        else:
            ids = [token_id for token_id in ids if not session.category(token_id)]
            self.host.ask([Field("Blur as", choices=BLUR_CATEGORIES)], set_to)

    def do_copy(self) -> None:
        session, ids = self.session, self.chosen()
        hidden = sum(map(session.is_hidden, ids))
        text_of = session.model.vocabulary.text_of
        texts = [f"#{key}" if session.is_hidden(key) else text_of(key) for key in ids]
        clipboard.copy(self.host.app, "\n".join(texts))
        self.anchor = None
        remark = f", with only the id of {hidden:,} hidden" if hidden else ""
        self.host.say(f"Copied {counted(len(ids), 'token')}{remark}.")

    def do_verify(self) -> None:
        verify(self.host, self.session.model, self.chosen())
        self.anchor = None

    def _decide(self, ids: list[int], verdict: Verdict, **details: str | None) -> Decided:
        session = self.session
        return decisions.decide(
            session.model,
            ids,
            verdict,
            unseen=set(filter(session.is_hidden, ids)),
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
    return Column("id", max(len(str(session.model.rows - 1)), 2), str, needs=needs)


def token_column(session: Session, gloss: bool = True) -> Column:
    """The review's mark and the token. It takes the room that is left, so it goes last."""
    return Column("  token", 0, lambda key: line(session.mark(key), " ", session.token(key, gloss)))


def score_columns(session: Session) -> list[Column]:
    """Glitch score, WPS, the outcome of verification, and kind.

    A ! is past the cut, and a ✓ is past it but proven fine.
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

    def asked(key: int) -> Line:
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
        Column("asked", 6, asked, right=False, needs=66),
        kind_column,
    ]
