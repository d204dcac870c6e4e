"""Tokens that the lexicon lacks, found in sensitive topics and near the user's flags."""

from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np

from lmhead_tui.audit.geometry import over_rows
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Suggestion
from lmhead_tui.cache.entry import Contents
from lmhead_tui.features.suggestions.in_topics import leads_in_topics
from lmhead_tui.features.suggestions.lead import Lead
from lmhead_tui.features.suggestions.plain_names import is_plain_name
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.compute.stream import RowStream

_VERSION = 6  # Raise it when plain_names.txt changes, too.
_NEAR_HITS, _NEAR_FLAGS = 300, 100


def near_hits(model: AuditState, progress: Progress = silent) -> list[Lead]:
    """Return the tokens near the lexicon's hits, nearest first. They are cached."""
    if not model.listed:
        return []
    topics = find_topics(model, progress)

    def compute() -> Contents:
        leads = leads_in_topics(model, topics, progress)[:_NEAR_HITS]
        return Contents({"leads": [astuple(lead) for lead in leads]}, {})

    settings = [model.lexicon.fingerprint, topics.centred_vcs.tolist()]
    stored = model.origin.derived("suggestions", _VERSION, settings, compute)
    hits = model.sensitivity.hits
    leads = [Lead(*lead) for lead in stored.facts["leads"]]
    return [lead for lead in leads if lead.led_by in hits and lead.token_id not in hits]


def find_leads(model: AuditState, progress: Progress = silent) -> list[Lead]:
    """Return the tokens near the lexicon's hits or the user's flags, nearest first."""
    leads = near_hits(model, progress)
    flagged = model.with_verdict("flagged")
    anchors = [token_id for token_id in flagged if token_id not in model.listed]
    known = [*model.sensitivity.hits, *flagged, *(lead.token_id for lead in leads)]
    leads += _near_flags(model, anchors, known, progress)
    return sorted(leads, key=lambda lead: -lead.cosine)


def suggested_categories(model: AuditState, leads: list[Lead]) -> dict[int, str]:
    """The suggestions to hide, each under the category of the hit that led to it."""
    categories = model.sensitivity.categories
    hidden = {
        lead.token_id: categories[lead.led_by]
        for lead in leads
        if lead.led_by in categories
        and lead.token_id not in model.review.blurs
        and not is_plain_name(model.vocabulary.text_of(lead.token_id))
    }
    model.stored.add_suggested(hidden)
    return hidden


def list_suggestions(
    model: AuditState, reveal: bool, progress: Progress = silent
) -> list[Suggestion]:
    leads = find_leads(model, progress)
    hidden = suggested_categories(model, leads)
    return [
        Suggestion(
            **vars(model.token(lead.token_id, reveal, suspected=lead.token_id in hidden)),
            cosine=lead.cosine,
            led_by=lead.led_by,
            suggested=hidden.get(lead.token_id),
            topic=lead.topic,
            reason=model.prose(lead.reason, reveal) or "",
        )
        for lead in leads
    ]


def _near_flags(
    model: AuditState, anchors: list[int], excluded: list[int], progress: Progress
) -> list[Lead]:
    if not anchors:
        return []

    def measure(stream: "RowStream") -> list[Lead]:
        from lmhead_tui.detect.neighbours import nearness_to

        scores, led_by = nearness_to(stream, model.spectrum, np.array(anchors), progress)
        # Unrelated rows have cosines of about 1/√d. Nothing within chance of that is a lead.
        chance = min(4 / np.sqrt(len(model.spectrum.mean_row)), 0.5)
        eligible = model.vocabulary.is_kind("text", "unreachable") & ~model.mask_of(excluded)
        ids = np.flatnonzero(eligible & (scores > chance))
        best = ids[np.argsort(-scores[ids], kind="stable")[:_NEAR_FLAGS]].tolist()
        return [
            Lead(
                key,
                float(scores[key]),
                int(led_by[key]),
                None,
                f"near token {led_by[key]}, which you flagged",
            )
            for key in best
        ]

    return over_rows(model, measure, progress)
