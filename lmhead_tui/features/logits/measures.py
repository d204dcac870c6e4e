"""What is kept of each context, as columns. Free of torch."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.logits.laws import Floats

TOKENS_KEPT = 32
NO_TOKEN = -1


@dataclass(frozen=True)
class ContextFit:
    k: int
    mu: float
    alpha: float
    r2: float
    rmse: float
    kl: float
    js: float
    tv: float
    power_a: float
    power_b: float
    power_c: float
    power_r2: float
    power_rmse: float


FIT_COLUMNS = tuple(field.name for field in fields(ContextFit))[1:]


@dataclass(frozen=True, eq=False)
class Measures:
    """Every array has a row for each context."""

    texts: NDArray[np.int64]
    offsets: NDArray[np.int64]
    """Each is where the true next token starts in its text, in characters."""
    ids: NDArray[np.int32]
    """(n, TOKENS_KEPT + 1): the context's end, then the true next token. Gaps are `NO_TOKEN`."""
    fits: Floats
    """(n, each K, each of FIT_COLUMNS)"""
    logits: NDArray[np.float32]
    """(n, each of the cutoffs' ranks)"""
    top_ids: NDArray[np.int32]
    top_probabilities: NDArray[np.float32]
    entropy: NDArray[np.float32]
    nll: NDArray[np.float32]
    ranks: NDArray[np.int64]
    """Each is the true next token's rank, from 1."""

    def __len__(self) -> int:
        return len(self.texts)

    def fit_column(self, name: str, k_index: int) -> Floats:
        """Return one figure of the fit, such as "alpha", for every context at one K."""
        return self.fits[:, k_index, FIT_COLUMNS.index(name)]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Join batches of contexts into one."""
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
