"""What streaming two heads gives, and its form in the cache. Free of torch."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.features.compare.lineage import Likeness
from lmhead_tui.spectrum.result import Poles

FORMAT_VERSION = 4
DIFFERENCE_VECTORS = 30


@dataclass(frozen=True, eq=False)
class Matching:
    """A's n leading vectors against B's, by their left vectors over the shared tokens."""

    matches: NDArray[np.int64]
    """(n,) B's vector for each, or ABSENT once B's have run out."""
    cosines: NDArray[np.float32]
    """(n,) signed: a negative one means that the match's poles are swapped."""
    index_cosines: NDArray[np.float32]
    """These are the cosines with B's vector of the same index, where both heads have one."""
    explained: NDArray[np.float32]
    """For each of B's vectors, the share of it that A's n account for."""
    basis_agreement: float | None
    """Near 1 when the heads share a hidden basis, and near 0 if not. None for two widths."""
    same_basis: bool


@dataclass(frozen=True, eq=False)
class Difference:
    """The SVD of B - A with its mean row taken off."""

    singular_values: NDArray[np.float64]
    poles: Poles


@dataclass(frozen=True, eq=False)
class PoleStrength:
    """How far out the poles' tokens of f vectors stand, in standard deviations of all rows.

    Both are (f, 2, POLE_DEPTH), with NaN for a token that the other head lacks.
    """

    in_own: NDArray[np.float32]
    in_other: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Measures:
    """All that is measured over the m shared rows. Ids in `Poles` are positions in the join."""

    likeness: Likeness
    matching: Matching
    poles_a: Poles
    poles_b: Poles
    vectors_b: NDArray[np.int64]
    """Ascending: which of B's vectors each row of `poles_b` is."""
    carried: Poles
    """These are B's poles along A's vectors or, in another basis, their closest equivalents."""
    distances: NDArray[np.float32] | None
    """(m,) ‖b - a‖, if they share a width."""
    difference: Difference | None
    strength_a: PoleStrength
    strength_b: PoleStrength


def to_contents(measures: Measures) -> Contents:
    facts: dict[str, Any] = {}
    arrays: dict[str, NDArray[Any]] = {}

    def store(name: str, value: Any) -> None:
        if is_dataclass(value):
            for field in fields(value):
                store(f"{name}.{field.name}", getattr(value, field.name))
        else:
            (arrays if isinstance(value, np.ndarray) else facts)[name] = value

    store("measures", measures)
    return Contents(facts, arrays)


def from_stored(stored: Entry | Contents) -> Measures:
    def load(name: str, kind: Any) -> Any:
        if name in stored.facts:
            return stored.facts[name]
        kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        if not is_dataclass(kind):
            return stored.array(name)
        part: Any = kind
        return part(**{one.name: load(f"{name}.{one.name}", one.type) for one in fields(part)})

    measures: Measures = load("measures", Measures)
    return measures
