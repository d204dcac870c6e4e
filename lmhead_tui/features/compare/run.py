"""Compare two models."""

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS, describe_vectors
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.answer import Answer, sentences, trace_lineage, with_lessons
from lmhead_tui.features.compare.changes import glitch_fates, sensitive_fates, vector_fates
from lmhead_tui.features.compare.headline import notes_on
from lmhead_tui.features.compare.moved_topics import topic_changes
from lmhead_tui.features.compare.pair import Pair, PairedModel, pair_models, with_topics
from lmhead_tui.features.compare.paired_vectors import (
    check_pairing,
    difference_vectors,
    new_vectors,
    pair_vectors,
)
from lmhead_tui.features.compare.result import LISTED, ComparedHead, Comparison, MovedToken, Pairing
from lmhead_tui.features.compare.taught import describe_lessons
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent


def compare_models(
    a: AuditState,
    b: AuditState,
    policy: RunPolicy,
    *,
    n: int = PAPER_VECTORS,
    k: int = PAPER_K,
    limit: int = LISTED,
    pairing: Pairing = "matched",
    reveal: bool = False,
    topics: bool = True,
    progress: Progress = silent,
) -> Comparison:
    """Tell what changed from `a` to `b`, over `n` vectors with clusters of `k` tokens.

    `limit` caps each list of words, topics and tokens. For it and for `n`, 0 means all.
    Without `topics`, the rows of B's topics are not followed.
    """
    if limit < 0:
        raise LmheadError("The limit cannot be negative. Give 0 for all.")
    pair = pair_models(a, b, n, k, progress)
    check_pairing(pair, pairing)
    pair = with_topics(pair, progress) if topics else pair
    answer = with_lessons(pair, trace_lineage(pair, policy, progress), policy, progress)
    return describe_pair(pair, answer, limit, pairing, reveal, progress)


def describe_pair(
    pair: Pair,
    answer: Answer,
    limit: int,
    pairing: Pairing,
    reveal: bool,
    progress: Progress = silent,
) -> Comparison:
    """Turn what was measured into the result that is handed out."""
    a, b, listed = pair.a, pair.b, slice(limit or None)
    return Comparison(
        lineage=answer.lineage,
        summary=list(sentences(pair, answer, reveal)),
        taught=describe_lessons(pair, answer.lessons, limit, reveal) if answer.lessons else None,
        likeness=pair.measures.likeness,
        a=_describe_head(a),
        b=_describe_head(b),
        identical=pair.identical,
        relative_change=pair.relative_change,
        drift=pair.drift,
        same_basis=pair.same_basis,
        basis_agreement=pair.measures.matching.basis_agreement,
        shared=pair.shared_tokens,
        notes=list(notes_on(pair)),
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
