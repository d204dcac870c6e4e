"""Two models joined and measured: what a comparison's tables and its screen both read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.sensitivity import Sensitivity
from lmhead_tui.audit.vectors import MOST_K
from lmhead_tui.cache.entry import Contents
from lmhead_tui.detect.concentration import Concentration
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.join import ABSENT, Shared, join_vocabularies
from lmhead_tui.features.compare.measures import FORMAT_VERSION, Measures, from_stored, to_contents
from lmhead_tui.features.compare.topic_shifts import TopicShifts, topic_shifts
from lmhead_tui.progress import Progress
from lmhead_tui.review.decision import Decision
from lmhead_tui.spectrum.result import POLE_DEPTH

_FEWEST_MEASURED = 100
_SHORTEST_ROW = 0.01  # Of the mean length. A zero row would otherwise move infinitely far.


class PairedModel(Model):
    """A model that also hides whatever its partner hides. It shares the model's review."""

    def __init__(self, model: Model, partner: Model, shared: Shared) -> None:
        super().__init__(model.origin, model.analysis, model.lexicon, model.device)
        self.review, self.stored, self.listed = model.review, model.stored, model.listed
        self.shared = shared
        self._model, self._partner = model, partner
        self._joint: tuple[Sensitivity, Sensitivity, Sensitivity] | None = None

    @property
    def sensitivity(self) -> Sensitivity:
        own, theirs = self._model.sensitivity, self._partner.sensitivity
        if self._joint is None or self._joint[:2] != (own, theirs):
            hits = {
                token_id: hit
                for key, hit in theirs.hits.items()
                for token_id in self.vocabulary.ids_by_bytes.get(
                    theirs.vocabulary.bytes_of(key), ()
                )
            }
            self._joint = own, theirs, Sensitivity(hits | own.hits, self.vocabulary)
        return self._joint[2]

    @property
    def decisions(self) -> dict[int, Decision]:
        """The model's own, since a standing decision must not cover what only the partner hides."""
        return self._model.decisions

    @cached_property
    def unshared(self) -> NDArray[np.int64]:
        """The ids of the tokens that the partner lacks."""
        return np.flatnonzero((self.shared.places == ABSENT) & ~self.vocabulary.is_kind("padding"))

    @cached_property
    def concentrated(self) -> list[Concentration]:
        """As they were when the pair was measured."""
        return self.concentrations()

    @property
    def followed(self) -> list[int]:
        return sorted({one.vector for one in self.concentrated})


@dataclass(frozen=True, eq=False)
class Pair:
    a: PairedModel
    b: PairedModel
    measures: Measures
    n: int
    k: int
    topic_shifts: TopicShifts | None = None

    @property
    def same_basis(self) -> bool:
        return self.measures.matching.same_basis

    @property
    def shared_tokens(self) -> int:
        return int((~self.a.vocabulary.is_kind("padding"))[self.a.shared.ids].sum())

    @cached_property
    def relative_change(self) -> float | None:
        distances = self.measures.distances
        if distances is None:
            return None
        whole = _length(self.a.spectrum.row_lengths[self.a.shared.ids])
        return _length(distances) / whole if whole else None

    @property
    def identical(self) -> bool:
        return self.relative_change == 0 and not len(self.a.unshared) + len(self.b.unshared)

    @cached_property
    def distances(self) -> NDArray[np.float32] | None:
        """By place in the join, relative to A's rows. None unless the heads share a basis."""
        if self.measures.distances is None or not self.same_basis:
            return None
        lengths = self.a.spectrum.row_lengths
        floored = np.maximum(lengths[self.a.shared.ids], _SHORTEST_ROW * lengths.mean())
        relative: NDArray[np.float32] = self.measures.distances / floored
        return relative

    @cached_property
    def moved(self) -> NDArray[np.int64]:
        """The places of the tokens that moved, farthest first."""
        if self.distances is None:
            return np.empty(0, np.int64)
        tokens = ~self.a.vocabulary.is_kind("padding")[self.a.shared.ids]
        places = np.flatnonzero(tokens & (self.distances > 0))
        return places[np.argsort(-self.distances[places], kind="stable")]


def pair_models(first: Model, second: Model, n: int, k: int, progress: Progress) -> Pair:
    """For A's `n` leading vectors, or all if `n` is 0. Only the first time loads torch."""
    check_sizes(n, k)
    progress("Joining the vocabularies", 0, 0)
    shared_a, shared_b = join_vocabularies(first.vocabulary, second.vocabulary)
    a, b = PairedModel(first, second, shared_a), PairedModel(second, first, shared_b)
    if a.vocabulary.is_kind("padding")[shared_a.ids].all():
        raise LmheadError(
            f"{a.label} and {b.label} have no token in common, so their heads cannot be "
            "compared. `lmhead analyze A B` puts their summaries side by side."
        )
    resolved = a.spectrum.resolved
    n, k = min(n or resolved, resolved), min(k, len(shared_a.ids))
    # Twice as many are matched as are shown, so that the last ones shown meet no edge.
    count, depth = min(max(2 * n, _FEWEST_MEASURED), resolved), max(k, POLE_DEPTH)

    def compute() -> Contents:
        progress("Loading torch", 0, 0)
        from lmhead_tui.compute.devices import choose_device
        from lmhead_tui.features.compare.measure import measure
        from lmhead_tui.features.compare.side import Passes, Side

        passes = Passes(choose_device(b.device), progress)
        side_a, side_b = (
            Side(one.origin.head(progress).rows, one.spectrum, one.shared, one.followed)
            for one in (a, b)
        )
        return to_contents(measure(side_a, side_b, count, depth, passes))

    settings = [_identity(a), _identity(b), count, depth]
    stored = b.origin.derived("comparison", FORMAT_VERSION, settings, compute)
    return Pair(a, b, from_stored(stored), n, k)


def with_topics(pair: Pair, progress: Progress) -> Pair:
    """It finds B's topics if need be, unless no row can be said to have moved."""
    if not len(pair.moved):
        return pair
    a, b = pair.a, pair.b
    return replace(pair, topic_shifts=topic_shifts(a, a.shared, b, b.shared, progress))


def check_sizes(n: int, k: int) -> None:
    if n < 0:
        raise LmheadError("The number of vectors cannot be negative. Give 0 for all.")
    if not 1 <= k <= MOST_K:
        raise LmheadError(f"k, the number of tokens in a cluster, is from 1 to {MOST_K:,}.")


def _identity(model: PairedModel) -> list[object]:
    # An analysis that is made again, on another device, may order near-equal vectors otherwise.
    values = model.spectrum.singular_values.tolist()
    return [model.origin.key, model.vocabulary.fingerprint, values, model.followed]


def _length(values: NDArray[np.float32]) -> float:
    return float(np.linalg.norm(values.astype(np.float64)))
