"""Tokens that the lexicon lacks, among the leading members of sensitive topics."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.suggestions.lead import Lead
from lmhead_tui.features.suggestions.plain_names import is_plain_name, is_proper_name
from lmhead_tui.features.topics.marks import SENSITIVE_DEPTH, SensitiveTopic, sensitive_topics
from lmhead_tui.features.topics.result import LEADING, Topics
from lmhead_tui.features.topics.whitening import Whitening
from lmhead_tui.progress import Progress

_LEAST_COSINE = 0.2
# The cosine times the share of hits among the topic's members down to the token. The fewer of them
# the lexicon knows, the nearer a token must lie. More is asked where it knows some topic whole.
_LEAST_EVIDENCE, _EVIDENCE_PER_BEST_SHARE = 0.08, 0.1
_NEAREST = 3
_MOST_NAMES = 4000


def leads_in_topics(model: AuditState, topics: Topics, progress: Progress) -> list[Lead]:
    """Return the unlisted tokens of sensitive topics, nearest to the lexicon's hits first."""
    categories = {token_id: hit.category for token_id, hit in model.listed.items()}
    sensitive = sensitive_topics(topics.members, categories, model.rows)
    homes: dict[int, tuple[SensitiveTopic, float]] = {}
    for token_id, topic, known in _candidates(model, topics, sensitive):
        homes.setdefault(token_id, (topic, known))
    if not homes:
        return []

    hits = np.array(list(categories))
    hit_categories = np.array(list(categories.values()))
    names = [key for key, text in enumerate(model.vocabulary.texts) if is_plain_name(text)]
    names = [key for key in names if key not in categories][:_MOST_NAMES]
    rows = _unit_rows(model, [*homes, *categories, *names], progress)
    own, of_hits, of_names = np.split(rows, [len(homes), len(homes) + len(hits)])
    best_share = max(known for _, known in homes.values())
    evidence, leads = max(_LEAST_EVIDENCE, _EVIDENCE_PER_BEST_SHARE * best_share), []
    for (token_id, (topic, known)), to_hits, to_names in zip(
        homes.items(), own @ of_hits.T, own @ of_names.T, strict=True
    ):
        alike = np.flatnonzero(hit_categories == topic.category)
        nearest = alike[np.argsort(-to_hits[alike], kind="stable")[:_NEAREST]]
        cosine = float(to_hits[nearest].mean())
        # A name in a language or a spelling that the list lacks lies nearest to a listed one.
        is_name = to_names.max(initial=-1) >= to_hits[nearest[0]]
        if cosine >= max(_LEAST_COSINE, evidence / known) and not is_name:
            reason = f"in topic {topic.index}: {topic.count} of {topic.depth} are {topic.category}"
            leads.append(Lead(token_id, cosine, int(hits[nearest[0]]), topic.index, reason))
    return sorted(leads, key=lambda lead: -lead.cosine)


def _candidates(
    model: AuditState, topics: Topics, sensitive: list[SensitiveTopic]
) -> Iterator[tuple[int, SensitiveTopic, float]]:
    """Yield each candidate, its topic, and the share of listed tokens among those above it.

    A token that belongs more to another topic, as "women" or an arrow does, is left there.
    """
    vocabulary, listed = model.vocabulary, model.mask_of(model.listed)
    at_home = np.isin(topics.strongest(model.rows), [topic.index for topic in sensitive])
    # Untrained rows huddle together, whatever they spell.
    eligible = at_home & vocabulary.is_kind("text", "unreachable") & ~listed
    eligible &= ~model.analysis.glitches.untrained
    for topic in sensitive:
        ids = topics.members.ids_of(topic.index, SENSITIVE_DEPTH)
        read = np.arange(1, len(ids) + 1).clip(min(LEADING, len(ids)))
        known = listed[ids].cumsum()[read - 1] / read
        for token_id, share in zip(ids.tolist(), known.tolist(), strict=True):
            text = vocabulary.text_of(token_id)
            if (
                eligible[token_id]
                and any(map(str.isalpha, text))
                and not (is_plain_name(text) or is_proper_name(vocabulary, token_id))
            ):
                yield token_id, topic, share


def _unit_rows(model: AuditState, ids: list[int], progress: Progress) -> NDArray[np.float32]:
    """Return whitened unit rows, in which a shared language or form counts for little."""
    whitening = Whitening.of(model.spectrum)
    rows = (rows_at(model, ids, progress) - whitening.mean_row) @ whitening.matrix.T
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30))
