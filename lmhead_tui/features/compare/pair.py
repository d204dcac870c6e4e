"""Two models joined and measured: what a comparison's tables and its screen both read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.sensitivity import Sensitivity
from lmhead_tui.audit.state import AuditState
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


class PairedModel(AuditState):
    """A model that also hides whatever its partner hides. It shares the model's review."""

    def __init__(self, model: AuditState, partner: AuditState, shared: Shared) -> None:
        super().__init__(model.origin, model.analysis, model.lexicon, model.device)
        self.review, self.stored, self.listed = model.review, model.stored, model.listed
        self.shared = shared
        self._model, self._partner = model, partner
        self._joint: tuple[Sensitivity, Sensitivity, Sensitivity] | None = None

    @property
    def sensitivity(self) -> Sensitivity:
        """The tokens that are sensitive in either model."""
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
        """Return the model's own decisions, which do not cover what only the partner hides."""
        return self._model.decisions

    @cached_property
    def unshared(self) -> NDArray[np.int64]:
        """The ids of the tokens that the partner lacks."""
        return np.flatnonzero((self.shared.places == ABSENT) & ~self.vocabulary.is_kind("padding"))

    @cached_property
    def concentrated(self) -> list[Concentration]:
        """The poles that gather sensitive tokens, as they were when the pair was measured."""
        return self.concentrations()

    @property
    def followed(self) -> list[int]:
        """The vectors of those poles, whose tokens are looked for in the other head."""
        return sorted({one.vector for one in self.concentrated})


@dataclass(frozen=True, eq=False)
class Pair:
    a: PairedModel
    b: PairedModel
    measures: Measures
    n: int
    k: int
    relative_change: float | None
    """‖B - A‖ / ‖A‖ over the shared rows. None for two widths."""
    distances: NDArray[np.float32] | None
    """Each row's ‖b - a‖ / ‖a‖, by place in the join. None unless the heads share a basis."""
    moved: NDArray[np.int64]
    """The places of the tokens that moved, farthest first."""
    topic_shifts: TopicShifts | None = None

    @property
    def same_basis(self) -> bool:
        """Whether the same column means the same thing in both heads."""
        return self.measures.matching.same_basis

    @property
    def drift(self) -> float | None:
        """The relative change, or None if the hidden bases differ, which makes it meaningless."""
        return self.relative_change if self.same_basis else None

    @property
    def shared_tokens(self) -> int:
        """The number of tokens that both vocabularies have."""
        return int((~self.a.vocabulary.is_kind("padding"))[self.a.shared.ids].sum())

    @property
    def identical(self) -> bool:
        """Whether the heads have the same tokens, with the same rows."""
        return self.relative_change == 0 and not len(self.a.unshared) + len(self.b.unshared)


def pair_models(first: AuditState, second: AuditState, n: int, k: int, progress: Progress) -> Pair:
    """Measure A's `n` leading vectors against B's, or all for 0. Only a first call loads torch."""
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
    measures = from_stored(stored)
    return Pair(a, b, measures, n, k, *_movement(a, measures))


def _movement(
    a: PairedModel, measures: Measures
) -> tuple[float | None, NDArray[np.float32] | None, NDArray[np.int64]]:
    """Give a pair's `relative_change`, `distances` and `moved`."""
    lengths, nothing = a.spectrum.row_lengths, np.empty(0, np.int64)
    if measures.distances is None:
        return None, None, nothing
    whole = _length(lengths[a.shared.ids])
    change = _length(measures.distances) / whole if whole else None
    if not measures.matching.same_basis:
        return change, None, nothing
    floored = np.maximum(lengths[a.shared.ids], _SHORTEST_ROW * lengths.mean())
    distances = measures.distances / floored
    places = np.flatnonzero(~a.vocabulary.is_kind("padding")[a.shared.ids] & (distances > 0))
    return change, distances, places[np.argsort(-distances[places], kind="stable")]


def with_topics(pair: Pair, progress: Progress) -> Pair:
    """Add how far the rows of each of B's topics have moved, unless no row has."""
    if not len(pair.moved):
        return pair
    a, b = pair.a, pair.b
    return replace(pair, topic_shifts=topic_shifts(a, a.shared, b, b.shared, progress))


def check_sizes(n: int, k: int) -> None:
    """Refuse a number of vectors or a cluster's size that is out of range."""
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
