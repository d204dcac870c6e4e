"""One open model, and what of it the user has revealed."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.opening import OpenOptions, find_origin, open_base
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Diagnosis, Status
from lmhead_tui.features.diagnose.run import TooBrokenError, open_or_explain
from lmhead_tui.progress import Progress
from lmhead_tui.signoff.status import current_status, diagnose_open, with_status
from lmhead_tui.tui.text import ALERT, DIM, GOOD, SENSITIVE, Line, fit, line, width_of
from lmhead_tui.vocabulary.literal import BLUR, literal, literal_token

if TYPE_CHECKING:
    from lmhead_tui.signoff.gate import Check

_MARKS = {"flagged": ("⚑", ALERT), "dismissed": ("✓", GOOD), None: (" ", DIM)}
_LONGEST_DRAWN = 400


class Session:
    """An open model. Every token is drawn through `token`, so hidden text is never shown."""

    def __init__(
        self,
        model: AuditState,
        settings: OpenOptions,
        reveal: bool = False,
        base: AuditState | None = None,
    ) -> None:
        _ = model.sensitivity  # A damaged review is refused before any screen opens.
        self.model = model
        self.base = base
        """The model that this one was tuned from, whose findings count as inherited."""
        self.settings = settings
        self.revealed: set[int] = set()
        self.all_revealed = reveal
        self.suggested: dict[int, str] = {}
        """Tokens hidden on suspicion, by category, such as a hit's neighbours."""
        self.greeted = False
        """Whether a screen has opened, and so has offered to carry over any earlier review."""
        self.obstacle = ""
        """Why the last attempt to run the model left checks unmade. It is not stored."""
        self._status: tuple[object, Diagnosis] | None = None
        self._check: tuple[object, Check] | None = None
        self._literal = lru_cache(8192)(self._make_literal)

    @property
    def status(self) -> Diagnosis:
        """The model's status, from stored results alone, for the review as it now stands."""
        if self._status is None or self._status[0] != self._review_state():
            self._status = self._review_state(), current_status(self.model, self.base)
        return self._status[1]

    @property
    def check(self) -> "Check":
        """The gate's whole result, which takes longer than `status`."""
        from lmhead_tui.signoff.gate import check_model

        state = self.status, self._review_state(), self.all_revealed
        if self._check is None or self._check[0] != state:
            self._check = state, check_model(self.model, against=self.base, reveal=state[2])
        return self._check[1]

    @property
    def can_run(self) -> bool:
        """Whether some checks wait for the user to run the model."""
        return not self.obstacle and any(rules.awaits for rules in self.status.unchecked)

    def headline(self, run_key: str) -> str:
        """Give the status in a sentence, which names the explorer's key in place of a command."""
        if self.status.status is Status.UNCHECKED and self.can_run:
            do = f"Type {run_key}" if run_key.startswith(":") else f"Press {run_key}"
            if self.status.awaiting_run:
                return f"Unchecked: the model has not been run. {do} to run it."
            return f"Unchecked: some checks remain. {do} to make them."
        if self.status.status is Status.UNCHECKED and self.obstacle:
            return f"Unchecked: {self.obstacle}"
        return self.status.headline

    def refresh(self) -> None:
        """Take in what has changed elsewhere: the review, the model's files or a stored run."""
        self.model.review.refresh()
        self._status = None

    def _review_state(self) -> tuple[int, int]:
        return self.model.review.generation, id(self.model.repeats)

    def category(self, token_id: int) -> str | None:
        """Give the category under which the token is hidden, or None if it is not sensitive."""
        if category := self.model.sensitivity.categories.get(token_id):
            return category
        return None if token_id in self.model.review.blurs else self.suggested.get(token_id)

    def is_hidden(self, token_id: int) -> bool:
        """Tell whether the token is sensitive and has not been revealed."""
        return not (self.all_revealed or token_id in self.revealed) and bool(
            self.category(token_id)
        )

    def token(self, token_id: int, gloss: bool = False) -> Line:
        """Draw the token, or its blur, with any category. A suggested category ends in "?"."""
        category = self.category(token_id)
        if category is None:
            return self._literal(token_id)
        text = line((BLUR, SENSITIVE)) if self.is_hidden(token_id) else self._literal(token_id)
        hit = self.model.sensitivity.hits.get(token_id)
        meaning = f"  {literal(hit.gloss)}" if hit and gloss else ""
        return line(text, (f" {literal(category)}{'' if hit else '?'}", SENSITIVE), (meaning, DIM))

    def preview(self, ids: Iterable[int], width: int) -> Line:
        """Draw as many of the tokens as fit, padded to exactly `width` cells."""
        shown: Line = []
        used = 0
        for token_id in ids:
            token = self.token(token_id)
            used += width_of(token) + bool(shown)
            if shown and used > width:
                break
            shown += line(" ", token) if shown else token
        return fit(shown, width)

    def meanings(self, ids: Iterable[int]) -> str:
        """List what these hidden tokens mean, commonest meaning first."""
        hits = self.model.sensitivity.hits
        glosses = Counter(hits[key].gloss for key in ids if key in hits)
        return literal(", ".join(gloss for gloss, _ in glosses.most_common())) or BLUR

    def mark(self, token_id: int) -> Line:
        """Draw one cell that shows whether the token is flagged or dismissed."""
        return line(_MARKS[self.model.verdict(token_id)])

    def words_with(self, token_id: int) -> str:
        """Name the words in which a verified piece works, or fails. Most tokens have none."""
        if self.is_hidden(token_id):
            return ""
        words = self.model.verified_words(token_id, self.all_revealed or token_id in self.revealed)
        verb = "works" if self.model.repeats[token_id] >= GLITCH_BELOW else "fails"
        return literal(f"{verb} in {', '.join(map(str.strip, words))}") if words else ""

    def prose(self, text: str | None, about: int | None = None) -> str:
        """Make a note or a category safe to show, with the words of hidden tokens blurred."""
        shown = self.all_revealed or about in self.revealed
        return literal(self.model.prose(text, shown, about) or "")

    def _make_literal(self, token_id: int) -> Line:
        text = self.model.vocabulary.text_of(token_id)
        return line(literal_token(text[:_LONGEST_DRAWN]) if text else ("(no token)", DIM))


def open_session(
    name: str, settings: OpenOptions, reveal: bool, progress: Progress, against: str | None = None
) -> Session:
    """Open a model, and any base, and do the slow work that its first screen needs."""
    progress("Finding the model", 0, 0)
    try:
        found = find_origin(name, settings, progress)
        model = open_or_explain(found, settings, progress=progress, thorough=False)
    except TooBrokenError as error:
        headline = with_status(error.diagnosis, None).headline
        raise LmheadError(
            f"{headline} The explorer cannot open it. `lmhead diagnose` says what to do."
        ) from error
    base = None if against is None else open_base(against, settings, progress)
    session = Session(model, settings, reveal, base)
    diagnose_open(
        model, base, progress=progress
    )  # The quick checks of the files, which are cached.
    return session
