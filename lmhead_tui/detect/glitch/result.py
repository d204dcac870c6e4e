"""The glitch ranking, free of torch so that it can be read from the cache."""

from dataclasses import dataclass
from enum import IntFlag, auto

import numpy as np
from numpy.typing import NDArray

SCORE_VERSION = 8
"""Part of the cache key. Raise it whenever scores, the cut or the reason codes change."""
CUT = 6.0
CUT_RULE = (
    f"A token is a likely glitch when its score is {CUT:g} or more. The score says how "
    "untrained its rows look beside the median token's. Only verifying shows whether it fails."
)
NO_UNUSED_ROWS = (
    "No unused rows were found to compare with, so likely glitches are judged by low WPS alone, "
    "and real ones may be missed."
)


class Reason(IntFlag):
    """What stands out about a token. Several can hold at once."""

    PADDING = auto()
    BLANK = auto()
    LIKE_UNUSED = auto()
    LOW_WPS = auto()
    BARELY_TRAINED = auto()
    ROWS_DISAGREE = auto()
    SHORT_INPUT = auto()
    UNREACHABLE = auto()
    NEVER_IN_UTF8 = auto()
    FAR_FROM_MEAN = auto()
    SILENCED = auto()


_WORDS = {
    Reason.PADDING: "It is padding: a row with no token.",
    Reason.BLANK: "Its row is close to zero or to the mean row, as a newly added token's is.",
    Reason.LIKE_UNUSED: "Its row leans toward rows that training never used.",
    Reason.LOW_WPS: "Its WPS is far below the usual.",
    Reason.BARELY_TRAINED: "It looks barely trained.",
    Reason.ROWS_DISAGREE: "Its input and output rows disagree, so it may be read as another token.",
    Reason.SHORT_INPUT: "Its input row has under half the usual length.",
    Reason.UNREACHABLE: "The tokenizer encodes its text as something else.",
    Reason.NEVER_IN_UTF8: "It is a byte that no UTF-8 text holds.",
    Reason.FAR_FROM_MEAN: "Its row is unusually far from the mean row.",
    Reason.SILENCED: "A repair silenced it.",
}


@dataclass(frozen=True, eq=False)
class Glitches:
    scores: NDArray[np.float32]
    """(V,), finite. Higher is more suspect."""
    cut: float
    reason_codes: NDArray[np.uint16]
    """(V,) of `Reason`."""
    unused_found: bool = True
    """Whether the head shows rows that training never used, which the score is measured from."""

    @property
    def caveat(self) -> str | None:
        """A sentence to show wherever the count of likely glitches is shown."""
        return None if self.unused_found else NO_UNUSED_ROWS

    @property
    def likely(self) -> NDArray[np.bool_]:
        """A mask of the tokens at or above the cut. Padding is no token, so it is never likely."""
        return (self.scores >= self.cut) & (self.reason_codes != Reason.PADDING)

    @property
    def untrained(self) -> NDArray[np.bool_]:
        """A mask of the tokens whose rows look untrained: the likely ones, and the very rare."""
        return self.likely | (self.reason_codes & Reason.BARELY_TRAINED.value > 0)

    @property
    def silenced(self) -> NDArray[np.bool_]:
        """A mask of the tokens that a repair took out of use, which the model must not repeat."""
        return np.equal(self.reason_codes, Reason.SILENCED)

    def reason(self, token_id: int) -> str:
        """Why the token has its score, in words that never spell it."""
        reasons = Reason(int(self.reason_codes[token_id]))
        if not reasons:
            return "Nothing in its weights stands out."
        sentences = [_WORDS[reason] for reason in reasons]
        if reasons not in (Reason.PADDING, Reason.SILENCED) and self.scores[token_id] < self.cut:
            sentences.append("That is not enough to make it a likely glitch.")
        return " ".join(sentences)
