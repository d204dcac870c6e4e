"""The glitch ranking, free of torch so that it can be read from the cache."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

SCORE_VERSION = 1
"""Part of the cache key. Raise it whenever scores, the cut or the reason codes change."""
CUT_RULE = (
    "A token is a likely glitch when its score is at least five robust standard deviations "
    "above the median token's."
)


class Reason(IntEnum):
    ORDINARY = 0
    PADDING = 1
    LIKE_UNUSED = 2


_WORDS = {
    Reason.ORDINARY: "Its row looks trained.",
    Reason.PADDING: "It is padding: a row with no token.",
    Reason.LIKE_UNUSED: "Its row points the same way as rows that training never used.",
}


@dataclass(frozen=True, eq=False)
class Glitches:
    scores: NDArray[np.float32]
    """(V,), finite. Higher is more suspect."""
    cut: float
    reason_codes: NDArray[np.uint8]
    """(V,)"""

    @property
    def likely(self) -> NDArray[np.bool_]:
        """A mask of the tokens at or above the cut. Padding is no token, so it is never likely."""
        return (self.scores >= self.cut) & (self.reason_codes != Reason.PADDING)

    def reason(self, token_id: int) -> str:
        """Why the token has its score, in words that never spell it."""
        return _WORDS[Reason(self.reason_codes[token_id])]
