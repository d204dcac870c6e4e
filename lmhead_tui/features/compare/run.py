"""Two models' heads against each other."""

from collections.abc import Iterator

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS, describe_vectors
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.changes import glitch_fates, sensitive_fates, vector_fates
from lmhead_tui.features.compare.moved_topics import topic_changes
from lmhead_tui.features.compare.pair import Pair, PairedModel, pair_models, with_topics
from lmhead_tui.features.compare.paired_vectors import difference_vectors, new_vectors, pair_vectors
from lmhead_tui.features.compare.result import LISTED, ComparedHead, Comparison, MovedToken, Pairing
from lmhead_tui.progress import Progress, silent
from lmhead_tui.wording import counted


def compare_models(
    a: Model,
    b: Model,
    *,
    n: int = PAPER_VECTORS,
    k: int = PAPER_K,
    limit: int = LISTED,
    pairing: Pairing = "matched",
    reveal: bool = False,
    topics: bool = True,
    progress: Progress = silent,
) -> Comparison:
    """What changed from `a` to `b`, over `n` vectors with clusters of `k` tokens.

    `limit` caps the moved, added and dropped tokens. For it and for `n`, 0 means all.
    Without `topics`, B's topics are neither found nor followed.
    """
    if limit < 0:
        raise LmheadError("The limit cannot be negative. Give 0 for all.")
    pair = pair_models(a, b, n, k, progress)
    pair = with_topics(pair, progress) if topics else pair
    return describe_pair(pair, limit, pairing, reveal, progress)


def describe_pair(
    pair: Pair, limit: int, pairing: Pairing, reveal: bool, progress: Progress = silent
) -> Comparison:
    a, b, listed = pair.a, pair.b, slice(limit or None)
    return Comparison(
        a=_describe_head(a),
        b=_describe_head(b),
        identical=pair.identical,
        relative_change=pair.relative_change,
        drift=pair.relative_change if pair.same_basis else None,
        same_basis=pair.same_basis,
        basis_agreement=pair.measures.matching.basis_agreement,
        shared=pair.shared_tokens,
        notes=list(_notes(pair)),
        pairing=pairing,
        vectors=pair_vectors(pair, pairing, reveal),
        new_vectors=describe_vectors(b, new_vectors(pair), pair.k, reveal, progress),
        moved=_moved_tokens(pair, listed, reveal),
        difference=difference_vectors(pair, reveal),
        added=[b.token(token_id, reveal) for token_id in b.unshared[listed]],
        dropped=[a.token(token_id, reveal) for token_id in a.unshared[listed]],
        sensitive_vectors=vector_fates(pair, reveal),
        sensitive=sensitive_fates(pair, reveal),
        glitches=glitch_fates(pair, reveal),
        topics=topic_changes(pair, reveal),
    )


def _describe_head(model: PairedModel) -> ComparedHead:
    return ComparedHead(
        model=model.name,
        revision=model.origin.location.revision,
        label=model.label,
        vocab_size=model.rows,
        hidden_size=len(model.spectrum.mean_row),
        unshared=len(model.unshared),
        singular_values=model.spectrum.singular_values.tolist(),
    )


def _moved_tokens(pair: Pair, listed: slice, reveal: bool) -> list[MovedToken]:
    if pair.distances is None:
        return []
    return [
        MovedToken(
            **vars(pair.b.token(pair.b.shared.ids[place], reveal)),
            distance=float(pair.distances[place]),
            id_in_a=int(pair.a.shared.ids[place]),
        )
        for place in pair.moved[listed]
    ]


def _notes(pair: Pair) -> Iterator[str]:
    a, b = pair.a, pair.b
    width_a, width_b = len(a.spectrum.mean_row), len(b.spectrum.mean_row)
    if width_a != width_b:
        yield (
            f"The widths differ ({width_a:,} and {width_b:,}), so the relative change, the moved "
            "rows and the difference are left out, and overlap is that of the matched left vectors."
        )
    elif not pair.same_basis:
        yield (
            "The hidden bases differ, as after a rotation or a separate training, so the relative "
            "change is no measure of drift. The moved rows and the difference are left out, and "
            "overlap is that of the matched left vectors."
        )
    if len(a.unshared) or len(b.unshared):
        yield (
            "The vocabularies differ. Changes and paired clusters are measured over the "
            f"{counted(pair.shared_tokens, 'token')} that they share."
        )
    elif (a.shared.ids != b.shared.ids).any():
        yield "The same tokens have other ids in B. Rows are paired by their tokens' bytes."
    elif a.rows != b.rows:
        yield "The heads differ in their number of padding rows. The extra ones are left out."
    if a.analysis.fingerprint == b.analysis.fingerprint and not pair.identical:
        yield "The stored heads are the same bytes: only the way they are read into tokens differs."
    if a.analysis.head.dtype != b.analysis.head.dtype and pair.relative_change:
        yield (
            f"A is stored as {a.analysis.head.dtype} and B as {b.analysis.head.dtype}, "
            "so some of the change may be rounding."
        )
