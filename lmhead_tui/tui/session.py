"""One open model, and what of it the user has revealed."""

from functools import lru_cache

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings
from lmhead_tui.tui.widgets.text import ALERT, DIM, GOOD, SENSITIVE, Line, line
from lmhead_tui.vocabulary.literal import BLUR, literal, literal_token

_MARKS = {"flagged": ("⚑", ALERT), "dismissed": ("✓", GOOD), None: (" ", DIM)}
_LONGEST_DRAWN = 400


class Session:
    """Every token that reaches the screen passes through `token`, so blurred text never does."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = model
        self.settings = settings
        self.revealed: set[int] = set()
        self.all_revealed = False
        self.suggested: dict[int, str] = {}
        """Tokens hidden on suspicion, by category, such as a hit's neighbours."""
        self._literal = lru_cache(8192)(self._make_literal)

    def category(self, token_id: int) -> str | None:
        """Why the token is blurred until revealed. A suspicion ends in a question mark."""
        if category := self.model.sensitivity.categories.get(token_id):
            return category
        if token_id in self.suggested and token_id not in self.model.review.blurs:
            return f"{self.suggested[token_id]}?"
        return None

    def is_hidden(self, token_id: int) -> bool:
        return not (self.all_revealed or token_id in self.revealed) and bool(self.category(token_id))

    def token(self, token_id: int, gloss: bool = False) -> Line:
        """The token, or its blur, with its category."""
        category = self.category(token_id)
        if category is None:
            return self._literal(token_id)
        text = line((BLUR, SENSITIVE)) if self.is_hidden(token_id) else self._literal(token_id)
        hit = self.model.sensitivity.hits.get(token_id) if gloss else None
        meaning = f"  {literal(hit.gloss)}" if hit else ""
        return line(text, (f" {literal(category)}", SENSITIVE), (meaning, DIM))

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
