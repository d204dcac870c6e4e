"""What an explanation hands out. Each field is a key of `lmhead explain --json`. Free of torch."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.views import Token

SplitBy = Literal["topic", "vector"]
SPLITS: tuple[SplitBy, ...] = get_args(SplitBy)
DEFAULT_TOKENS, DEFAULT_PARTS = 3, 5


@dataclass(frozen=True)
class LogitPart:
    """What one topic, or one vector, adds to a logit. A negative part pushes the token down."""

    topic: int | None
    name: str
    """This is the topic's name, or the pole's leading tokens. It spells no hidden token."""
    logit: float
    vector: int | None = None
    pole: Literal["positive", "negative"] | None = None
    """The side of the vector on which the token lies."""


@dataclass(frozen=True)
class LogitRest:
    """What a token's `rest` is made of."""

    mean: float
    """The vocabulary's mean logit, before any soft cap. It changes no probability."""
    unlisted: float
    """The parts past the limit."""
    unexplained: float
    """This comes from the part of the token's row that no topic, or no vector, accounts for."""
    bias: float
    """The head's bias for the token, less the mean bias."""
    cap: float
    """What the model does after its head, apart from scaling: a soft cap, and rounding."""


@dataclass(frozen=True)
class ExplainedToken(Token):
    probability: float
    rank: int
    """The likeliest token has rank 1."""
    logit: float
    """This is the model's own logit, which is the sum of `parts` and `rest`."""
    rest: float
    parts: list[LogitPart]
    """The largest parts come first, whether they push up or down."""
    rest_parts: LogitRest

    @property
    def above_mean(self) -> float:
        """Return how far the logit lies above the vocabulary's mean logit."""
        return self.logit - self.rest_parts.mean


@dataclass(frozen=True)
class Explanation:
    model: str
    by: SplitBy
    notes: list[str]
    tokens: list[ExplainedToken]


@dataclass(frozen=True, eq=False)
class HeadStates:
    """One pass of the model over a prompt, seen from its head, at n positions.

    Before any soft cap, the logits are `hidden @ rows.T + bias`, with the rows as analysed.
    """

    hidden: NDArray[np.float64]
    """(n, d), times any scale that the model puts on its logits."""
    bias: NDArray[np.float64]
    """(V,), scaled likewise."""
    logits: NDArray[np.float32]
    """(n, V), as the model gave them."""
