"""One open model, and what of it the user has revealed."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.progress import Progress, silent
from lmhead_tui.signoff.conclusion import Conclusion, conclude
from lmhead_tui.signoff.gate import Check, check_model
from lmhead_tui.tui.text import ALERT, DIM, GOOD, SENSITIVE, Line, fit, line, width_of
from lmhead_tui.vocabulary.literal import BLUR, literal, literal_token

_MARKS = {"flagged": ("⚑", ALERT), "dismissed": ("✓", GOOD), None: (" ", DIM)}
_LONGEST_DRAWN = 400


class Session:
    """Every token that reaches the screen passes through `token`, so blurred text never does."""

    def __init__(
        self, model: Model, settings: Settings, reveal: bool = False, base: Model | None = None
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
        """Whether a screen has opened on it, and so has offered any earlier review."""
        self._judged: tuple[object, Check, Conclusion] | None = None
        self._literal = lru_cache(8192)(self._make_literal)

    @property
    def check(self) -> Check:
        """The gate's result for the review as it now stands."""
        return self.judge()[0]

    @property
    def conclusion(self) -> Conclusion:
        """The gate's result in sentences."""
        return self.judge()[1]

    def judge(self, progress: Progress = silent) -> tuple[Check, Conclusion]:
        """Check the model, unless nothing has changed since the last time."""
        model = self.model
        state = model.review.generation, id(model.repeats), self.all_revealed
        if self._judged is None or self._judged[0] != state:
            check = check_model(
                model, against=self.base, reveal=self.all_revealed, progress=progress
            )
            self._judged = state, check, conclude(model, check, self.base)
        return self._judged[1:]

    def category(self, token_id: int) -> str | None:
        """Why the token is blurred until revealed."""
        if category := self.model.sensitivity.categories.get(token_id):
            return category
        return None if token_id in self.model.review.blurs else self.suggested.get(token_id)

    def is_hidden(self, token_id: int) -> bool:
        return not (self.all_revealed or token_id in self.revealed) and bool(
            self.category(token_id)
        )

    def token(self, token_id: int, gloss: bool = False) -> Line:
        """The token, or its blur, with its category. That of a suggestion has a question mark."""
        category = self.category(token_id)
        if category is None:
            return self._literal(token_id)
        text = line((BLUR, SENSITIVE)) if self.is_hidden(token_id) else self._literal(token_id)
        hit = self.model.sensitivity.hits.get(token_id)
        meaning = f"  {literal(hit.gloss)}" if hit and gloss else ""
        return line(text, (f" {literal(category)}{'' if hit else '?'}", SENSITIVE), (meaning, DIM))

    def preview(self, ids: Iterable[int], width: int) -> Line:
        """As many of the tokens as fit in exactly `width` cells."""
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
        """What hidden tokens mean, commonest first."""
        hits = self.model.sensitivity.hits
        glosses = Counter(hits[key].gloss for key in ids if key in hits)
        return literal(", ".join(gloss for gloss, _ in glosses.most_common())) or BLUR

    def mark(self, token_id: int) -> Line:
        """One cell for its place in the review."""
        return line(_MARKS[self.model.verdict(token_id)])

    def prose(self, text: str | None, about: int | None = None) -> str:
        """A note or category, with the words of hidden tokens blurred."""
        shown = self.all_revealed or about in self.revealed
        return literal(self.model.prose(text, shown, about) or "")

    def _make_literal(self, token_id: int) -> Line:
        text = self.model.vocabulary.text_of(token_id)
        return line(literal_token(text[:_LONGEST_DRAWN]) if text else ("(no token)", DIM))


def open_session(
    name: str, settings: Settings, reveal: bool, progress: Progress, against: str | None = None
) -> Session:
    """Open a model, and any base, and do the slow work that its first screen needs."""
    model = open_model(name, settings, progress)
    base = None if against is None else open_model(against, settings, progress)
    session = Session(model, settings, reveal, base)
    session.judge(progress)
    return session
