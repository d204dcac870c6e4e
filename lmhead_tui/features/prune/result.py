"""A plan for a smaller vocabulary, and what it costs. Free of torch."""

from dataclasses import dataclass
from typing import Literal, get_args

Order = Literal["merges", "glitch", "wps", "vcs", "centred-vcs"]
ORDERS: tuple[Order, ...] = get_args(Order)
DEFAULT_ORDER: Order = "merges"
"""This order costs the least in benchmarks/pruning.py."""
DEFAULT_PASSAGES = 16

Reason = Literal["special", "byte", "character", "config", "added", "merge"]
REASONS: dict[Reason, str] = {
    "special": "special",
    "byte": "a byte, or part of a character",
    "character": "a character that nothing else spells",
    "config": "named by a config",
    "added": "an added token, which goes only if flagged",
    "merge": "needed by a kept token's merge",
}


@dataclass(frozen=True)
class Stay:
    """Why a requested token is kept."""

    reason: Reason
    needed_by: list[int]
    """The kept tokens that are merged directly from it."""


@dataclass(frozen=True)
class Plan:
    removed: list[int]
    """The ids are in the order in which they were removed."""
    stayed: dict[int, Stay]
    """The tokens are in the order in which they were requested."""


@dataclass(frozen=True)
class Cost:
    """What one text costs under one vocabulary."""

    tokens: int
    growth: float
    """The extra tokens, as a share of the original vocabulary's count."""
    bits_per_byte: float | None


@dataclass(frozen=True)
class Costs:
    text_bytes: int
    evaluated_bytes: int
    """How much of the text the model was run on."""
    before: Cost
    after: Cost
    baseline: Cost
    """This is the cost of removing as many tokens by undoing the last merges first."""
