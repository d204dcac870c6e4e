"""How a run reads its text, and the ranks at which it fits. Free of torch."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.errors import LmheadError

PAPER_KS = (100, 200, 500, 1000, 2000)
PAPER_K = 500
PAPER_CONTEXT_LENGTH = 128
DEFAULT_STRIDE = 32
FEWEST_K = 4  # The rival fit has three parameters.
TOP_TOKENS = 10
_TEMPERATURES = (0.01, 100)
_SAMPLED_RANKS = 64


@dataclass(frozen=True)
class SamplingPlan:
    """The user's settings for a run. None means the default, reduced to fit the model."""

    contexts: int | None = None
    context_length: int | None = None
    stride: int | None = None
    k: int | None = None
    temperature: float = 1.0

    def __post_init__(self) -> None:
        for name in ("contexts", "context_length", "stride"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise LmheadError(f"--{name.replace('_', '-')} is {value}. Give 1 or more.")
        lowest, highest = _TEMPERATURES
        if not lowest <= self.temperature <= highest:
            raise LmheadError(
                f"The temperature is {self.temperature}. Give one from {lowest} to {highest}."
            )

    def cutoffs(self, vocab_size: int) -> "Cutoffs":
        """Return the paper's values of K that fit this vocabulary, and the user's own."""
        ks = [k for k in PAPER_KS if k <= vocab_size]
        default = max((k for k in ks if k <= PAPER_K), default=math.ceil(vocab_size / 2))
        k = checked_k(default if self.k is None else self.k, vocab_size)
        return Cutoffs(k, tuple(sorted({*ks, k})))

    def window(self, room: int) -> tuple[int, int]:
        """(Context length, stride) for a model that reads `room` tokens at most."""
        length = self.context_length or min(PAPER_CONTEXT_LENGTH, room)
        if length > room:
            raise LmheadError(
                f"The model reads {room:,} tokens of text at most, and the context length is "
                f"{length:,}. Give a smaller --context-length."
            )
        stride = self.stride or min(DEFAULT_STRIDE, length)
        if stride > length:
            raise LmheadError(
                f"The stride, {stride:,}, is more than the context length. "
                f"Give a --stride from 1 to {length:,}."
            )
        return length, stride


@dataclass(frozen=True)
class Cutoffs:
    """`ks` is every K that is fitted, ascending. `k` is the one that the summary reports."""

    k: int
    ks: tuple[int, ...]

    @property
    def k_index(self) -> int:
        """Return the position of `k` in `ks`."""
        return self.ks.index(self.k)

    @property
    def ranks(self) -> NDArray[np.int64]:
        """The ranks that are kept of a spectrum: the first few, then evenly in log rank."""
        spaced = np.geomspace(1, self.ks[-1], _SAMPLED_RANKS).round()
        first = np.arange(1, min(TOP_TOKENS, self.ks[-1]) + 1)
        return np.unique(np.r_[first, spaced, self.ks]).astype(np.int64)


def checked_k(k: int, vocab_size: int) -> int:
    if k > vocab_size:
        raise LmheadError(
            f"K is {k:,}, which is above the vocabulary's size. Give a K of {vocab_size:,} or less."
        )
    if k < FEWEST_K:
        raise LmheadError(f"K is {k}, which is too few logits to fit. Give {FEWEST_K} or more.")
    return k
