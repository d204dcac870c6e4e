"""A model's vectors, with their clusters at a chosen k."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit import geometry
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Pole, PoleToken, Vector
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import NEGATIVE, POLE_DEPTH, POSITIVE, Poles
from lmhead_tui.vocabulary.words import vectors_with_words

VectorOrder = Literal["index", "vcs", "centred", "sensitive", "usage"]
VECTOR_ORDERS: tuple[VectorOrder, ...] = get_args(VectorOrder)
PAPER_VECTORS, PAPER_K = 30, 20
APPENDIX_K, APPENDIX_SHARE = 15, 0.1
MOST_K = 2000
_NO_POLE = Pole(None, None, None, 0, [])


@dataclass(frozen=True, eq=False)
class Clusters:
    """The first k tokens of some poles. Each figure is (n, 2)."""

    model: AuditState
    poles: Poles
    k: int

    @property
    def ids(self) -> NDArray[np.int32]:
        """(n, 2, k) the token ids of each cluster."""
        return self.poles.ids[:, :, : self.k]

    @property
    def vcs(self) -> NDArray[np.float32]:
        """(n, 2) the VCS of each cluster."""
        return self.poles.vcs[:, :, : self.k][:, :, -1]

    @property
    def centred_vcs(self) -> NDArray[np.float32]:
        """(n, 2) the VCS of each cluster, with the mean row taken out."""
        return self.poles.centred_vcs[:, :, : self.k][:, :, -1]

    def sensitive_counts(self) -> NDArray[np.int64]:
        """Return (n, 2) the number of sensitive tokens in each cluster."""
        counts: NDArray[np.int64] = self.model.sensitivity.mask[self.ids].sum(2)
        return counts

    @cached_property
    def forms(self) -> NDArray[np.str_]:
        """(n, 2) the script or form that most of each cluster shares, or an empty string."""
        return self.model.analysis.forms.cluster_labels(self.ids)

    def shares(self, row: int, side: int) -> NDArray[np.float32]:
        """Return each score of a pole as a share of the pole's strongest.

        Vector 0 often has entries of one sign only. Its weak pole then leads with the smallest.
        """
        scores = self.poles.scores[row, side, : self.k]
        shares: NDArray[np.float32] = scores / (scores[np.abs(scores).argmax()] or 1)
        return shares

    def pole(self, row: int, side: int, reveal: bool) -> Pole:
        """Describe one pole, with its tokens and their scores."""
        ids, scores = self.ids[row, side].tolist(), self.poles.scores[row, side].tolist()
        tokens = [
            PoleToken(**vars(self.model.token(token_id, reveal)), score=score, share=share)
            for token_id, score, share in zip(
                ids, scores, self.shares(row, side).tolist(), strict=False
            )
        ]
        vcs, centred = (float(figure[row, side]) for figure in (self.vcs, self.centred_vcs))
        return Pole(
            vcs=None if math.isnan(vcs) else vcs,
            centred_vcs=None if math.isnan(centred) else centred,
            form=str(self.forms[row, side]) or None,
            sensitive_count=sum(token.sensitive is not None for token in tokens),
            tokens=tokens,
        )


def clusters_of(model: AuditState, k: int = PAPER_K) -> Clusters:
    """Return every vector's clusters from the cache, which holds `POLE_DEPTH` tokens a pole."""
    return Clusters(model, model.spectrum.poles, k)


def vector_order(clusters: Clusters, order: VectorOrder) -> NDArray[np.int64]:
    """Sort the vectors' indices.

    A vector counts by its better pole, and unresolved ones go last.
    """
    model = clusters.model
    keys: NDArray[np.number]
    match order:
        case "index":
            keys = np.zeros(len(clusters.ids))
        case "vcs":
            keys = clusters.vcs.max(1)
        case "centred":
            keys = clusters.centred_vcs.max(1)
        case "sensitive":
            keys = clusters.sensitive_counts().sum(1)
        case "usage" if model.usage:
            keys = model.usage.variance_shares
        case "usage":
            raise LmheadError("Usage is measured on text. Run `lmhead logits` first.")
        case _:
            raise LmheadError(f"Vectors sort by one of: {', '.join(VECTOR_ORDERS)}.")
    resolved = model.spectrum.resolved
    return np.r_[np.argsort(-keys[:resolved], kind="stable"), resolved : len(keys)].astype(np.int64)


def list_vectors(
    model: AuditState,
    n: int = PAPER_VECTORS,
    k: int | None = None,
    order: VectorOrder = "index",
    *,
    appendix: bool = False,
    concentrated: bool = False,
    search: str | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> list[Vector]:
    """Describe the first `n` vectors in `order`, or all of them if `n` is 0."""
    if n < 0:
        raise LmheadError("The number of vectors cannot be negative. Give 0 for all.")
    # A search looks at all that the cache holds of a pole, so that much is shown.
    usual_k = APPENDIX_K if appendix else PAPER_K if search is None else POLE_DEPTH
    k = _checked(model, usual_k if k is None else k)
    indices = vector_order(clusters_of(model, k), order)
    if search is not None:
        poles = model.spectrum.poles.ids[: model.spectrum.resolved]
        found = vectors_with_words(model.vocabulary, search, poles)
        indices = found if order == "index" else indices[np.isin(indices, found)]
    if concentrated:
        indices = indices[np.isin(indices, [one.vector for one in model.concentrations()])]
    vectors = describe_vectors(model, indices[: n or None].tolist(), k, reveal, progress)
    return [_as_in_appendix(vector) for vector in vectors] if appendix else vectors


def _as_in_appendix(vector: Vector) -> Vector:
    positive, negative = (
        replace(pole, tokens=[token for token in pole.tokens if token.share >= APPENDIX_SHARE])
        for pole in (vector.positive, vector.negative)
    )
    return replace(vector, positive=positive, negative=negative)


def describe_vectors(
    model: AuditState, indices: Sequence[int], k: int, reveal: bool, progress: Progress = silent
) -> list[Vector]:
    """Describe the vectors at these indices, with `k` tokens in each pole."""
    k = _checked(model, k)
    resolved = [index for index in indices if index < model.spectrum.resolved]
    if k > POLE_DEPTH and resolved:
        clusters = Clusters(model, geometry.deep_poles(model, resolved, k, progress), k)
        rows = {index: row for row, index in enumerate(resolved)}
    else:
        clusters, rows = clusters_of(model, k), {index: index for index in resolved}

    def describe(index: int) -> Vector:
        note = model.review.vector_notes.get(index)
        positive, negative = (
            clusters.pole(rows[index], side, reveal) if index in rows else _NO_POLE
            for side in (POSITIVE, NEGATIVE)
        )
        return Vector(
            index=index,
            singular_value=float(model.spectrum.singular_values[index]),
            resolved=index in rows,
            variance_share=float(model.usage.variance_shares[index]) if model.usage else None,
            note=model.prose(note.note if note else None, reveal),
            positive=positive,
            negative=negative,
        )

    return [describe(index) for index in indices]


def _checked(model: AuditState, k: int) -> int:
    if not 1 <= min(k, model.rows) <= MOST_K:
        raise LmheadError(f"k, the number of tokens in a cluster, is from 1 to {MOST_K:,}.")
    return min(k, model.rows)
