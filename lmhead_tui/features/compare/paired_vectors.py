"""A pair's vectors side by side, and the vectors of its difference."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.vectors import APPENDIX_SHARE, Clusters
from lmhead_tui.audit.views import Pole
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.clusters import kept_in, picked, too_close, turned
from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.pair import Pair, PairedModel
from lmhead_tui.features.compare.result import (
    DifferenceVector,
    Pairing,
    PolePair,
    VectorPair,
)
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE, Poles

CHANGED_BELOW = 0.7
_NEW_BELOW = 0.5
_EMPTY = Pole(None, None, None, 0, [])


@dataclass(frozen=True, eq=False)
class _Counterparts:
    """What one pairing sets against each of A's vectors."""

    present: NDArray[np.bool_]
    clusters: Clusters
    kept: NDArray[np.bool_]
    """This (n, 2, k) mask marks A's tokens that the counterpart in B also holds."""
    known: NDArray[np.bool_]
    """This (n, 2, k) mask marks B's tokens that A's vector also holds."""

    def overlap(self, index: int) -> float | None:
        """Return the share of a vector's tokens that its counterpart keeps, if it has one."""
        return float(self.kept[index].mean()) if self.present[index] else None


def pairings_of(pair: Pair) -> tuple[Pairing, ...]:
    """List the pairings that these heads allow."""
    return "matched", "basis" if pair.same_basis else "rebuilt", "index"


def check_pairing(pair: Pair, pairing: Pairing) -> None:
    """Refuse a pairing that these heads do not allow."""
    if pairing not in pairings_of(pair):
        bases = "share a hidden basis" if pair.same_basis else "have different hidden bases"
        choices = ", ".join(pairings_of(pair))
        raise LmheadError(f"The heads {bases}, so the pairing is one of: {choices}.")


def pair_vectors(pair: Pair, pairing: Pairing, reveal: bool) -> list[VectorPair]:
    """Set each of A's leading vectors beside its counterpart in B."""
    check_pairing(pair, pairing)
    matching = pair.measures.matching
    own = _clusters(pair.a, pair.measures.poles_a, pair.k)
    by = {one: _counterparts(pair, one) for one in pairings_of(pair)}
    values_a, values_b = pair.a.spectrum.singular_values, pair.b.spectrum.singular_values
    close_a, close_b = too_close(values_a), too_close(values_b)

    def describe(index: int) -> VectorPair:
        found = int(matching.matches[index])
        close = bool(close_a[index] or (found != ABSENT and close_b[found]))
        carried = by["basis" if pair.same_basis else "rebuilt"].overlap(index)
        matched = by["matched"].overlap(index)
        match, cosine = None, None
        if by["index"].present[index] and pairing == "index":
            match, cosine = index, float(matching.index_cosines[index])
        elif found != ABSENT and pairing != "index":
            match, cosine = found, abs(float(matching.cosines[index]))
        return VectorPair(
            index=index,
            match=match,
            cosine=cosine,
            overlap=carried if pair.same_basis else matched,
            matched_overlap=matched,
            rebuilt_overlap=None if pair.same_basis else carried,
            index_overlap=by["index"].overlap(index),
            close=close,
            changed=(carried or 0) < CHANGED_BELOW,
            singular_value=float(values_a[index]),
            match_singular_value=None if match is None else float(values_b[match]),
            positive=_pole_pair(own, by[pairing], index, POSITIVE, reveal),
            negative=_pole_pair(own, by[pairing], index, NEGATIVE, reveal),
        )

    return [describe(index) for index in range(pair.n)]


def new_vectors(pair: Pair) -> list[int]:
    """List those of B's first n vectors that lie mostly outside A's leading ones."""
    explained = pair.measures.matching.explained[: pair.n]
    return [int(index) for index in np.flatnonzero(explained < _NEW_BELOW)]


def difference_vectors(pair: Pair, reveal: bool) -> list[DifferenceVector]:
    """Describe the leading vectors of B - A, whose poles are tokens that moved together."""
    difference, distances = pair.measures.difference, pair.measures.distances
    if difference is None or distances is None:
        return []
    clusters = _clusters(pair.b, difference.poles, pair.k)
    total = float(np.square(distances, dtype=np.float64).sum())

    def pole(index: int, side: int) -> Pole:
        # When few rows moved, the rest of a pole is whichever rows stood still.
        strengths = np.abs(difference.poles.scores[index, :, : pair.k])
        count = int((strengths[side] >= APPENDIX_SHARE * strengths.max()).sum())
        return replace(clusters, k=count).pole(index, side, reveal) if count else _EMPTY

    return [
        DifferenceVector(i, value, min(value**2 / total, 1), pole(i, POSITIVE), pole(i, NEGATIVE))
        for i, value in enumerate(difference.singular_values[: pair.n].tolist())
    ]


def _counterparts(pair: Pair, pairing: Pairing) -> _Counterparts:
    measures, matching = pair.measures, pair.measures.matching
    count = len(matching.matches)
    if pairing in ("basis", "rebuilt"):
        poles, present = measures.carried, np.ones(count, bool)
    else:
        vectors = matching.matches if pairing == "matched" else np.arange(count)
        present = np.isin(vectors, measures.vectors_b)
        poles = picked(measures.poles_b, np.searchsorted(measures.vectors_b, vectors * present))
        if pairing == "matched":
            poles = turned(poles, matching.cosines < 0)
    in_a, in_b = measures.poles_a.ids[:, :, : pair.k], poles.ids[:, :, : pair.k]
    clusters = _clusters(pair.b, poles, pair.k)
    return _Counterparts(present, clusters, kept_in(in_a, in_b), kept_in(in_b, in_a))


def _pole_pair(
    own: Clusters, other: _Counterparts, index: int, side: int, reveal: bool
) -> PolePair:
    a = own.pole(index, side, reveal)
    if not other.present[index]:
        return PolePair(a, _EMPTY, own.ids[index, side].tolist(), [], None)
    b = other.clusters.pole(index, side, reveal)
    return PolePair(
        a=a,
        b=b,
        lost=own.ids[index, side][~other.kept[index, side]].tolist(),
        gained=other.clusters.ids[index, side][~other.known[index, side]].tolist(),
        vcs_change=None if a.vcs is None or b.vcs is None else b.vcs - a.vcs,
    )


def _clusters(model: PairedModel, poles: Poles, k: int) -> Clusters:
    """Give the same poles, with token ids in place of positions in the shared vocabulary."""
    return Clusters(model, replace(poles, ids=model.shared.ids[poles.ids].astype(np.int32)), k)
