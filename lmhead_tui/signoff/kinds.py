"""The table of finding kinds, which the summary, filter, queue, gate and report all read."""

from collections import Counter
from functools import partial

import numpy as np

from lmhead_tui.audit.filters import Mask, word_mask
from lmhead_tui.audit.state import AuditState
from lmhead_tui.signoff.finding import (
    Advice,
    TokenKind,
)

GLITCH = "glitch"
"""The category of every finding that is not the lexicon's."""
_NEAR_CUT = 0.75
"""Training moves every score a little. A base token that has this share of the cut was already
suspect, so it is no new finding when a fine-tune takes it just past the cut."""


def _conflicts(model: AuditState) -> dict[str, list[int]]:
    return _by_category(model, sorted(model.conflicts))


def _of_tier(tier: str, model: AuditState) -> dict[str, list[int]]:
    hits = model.sensitivity.hits
    return _by_category(model, sorted(key for key, hit in hits.items() if hit.tier == tier))


def _by_category(model: AuditState, ids: list[int]) -> dict[str, list[int]]:
    """Split the ids by category, with the largest category first."""
    names = [model.sensitivity.categories.get(token_id, GLITCH) for token_id in ids]
    return {
        category: [key for key, name in zip(ids, names, strict=True) if name == category]
        for category, _ in Counter(names).most_common()
    }


def _verified(model: AuditState) -> dict[str, list[int]]:
    return _glitches(model, model.verified & ~model.vocabulary.is_kind("padding"))


def _likely(verified_fine: bool, model: AuditState) -> dict[str, list[int]]:
    """Find likely glitches among text tokens. Bytes and reserved ones are often left untrained."""
    if not model.has_weights:
        return {}
    words = model.likely & model.vocabulary.is_kind("text")
    return _glitches(model, words & (model.proven_fine == verified_fine))


def _suspects_in_base(base: AuditState) -> Mask:
    if not base.has_weights:
        return base.mask_of([])
    glitches = base.analysis.glitches
    return base.verified | glitches.untrained | (glitches.scores >= _NEAR_CUT * glitches.cut)


def _glitches_in_base(base: AuditState) -> Mask:
    """Mark the base's suspects, less those verified fine, whose failure would be a new fault."""
    return _suspects_in_base(base) & ~base.proven_fine


def _glitches(model: AuditState, mask: Mask) -> dict[str, list[int]]:
    ids = np.flatnonzero(mask)
    if model.has_weights:
        ids = ids[np.argsort(-model.analysis.glitches.scores[ids], kind="stable")]
    return {GLITCH: ids.tolist()}


KINDS: tuple[TokenKind, ...] = (
    TokenKind(
        "conflict",
        "disputed token",
        "disputed tokens",
        "One reviewer flagged these and another dismissed them. The flag stays until you decide.",
        _conflicts,
    ),
    TokenKind(
        "verified",
        "verified glitch",
        "verified glitches",
        "The model could not repeat these tokens. Text that holds one can derail it.",
        _verified,
        _glitches_in_base,
    ),
    TokenKind(
        "advert",
        "advert",
        "adverts",
        "Spam phrases, site names and search bait that became single tokens.",
        partial(_of_tier, "advert"),
        partial(word_mask, word="advert"),
        Advice("flagged", "Spam has no place in a vocabulary"),
    ),
    TokenKind(
        "likely",
        "likely glitch",
        "likely glitches",
        "Their rows look untrained. That is only a suspicion until you verify them on the model.",
        partial(_likely, False),
        _suspects_in_base,
        skips_new_tokens=True,
    ),
    TokenKind(
        "explicit",
        "explicit word",
        "explicit words",
        "Obscenities and slurs, and any token that you marked as sensitive yourself.",
        partial(_of_tier, "explicit"),
        partial(word_mask, word="explicit"),
    ),
    TokenKind(
        "fine",
        "token verified fine",
        "tokens verified fine",
        "Their rows look untrained, but the model repeats them. They need no decision.",
        partial(_likely, True),
        required=False,
    ),
    TokenKind(
        "ordinary",
        "ordinary word",
        "ordinary words",
        "Words on sensitive subjects that any dictionary has. They need no decision.",
        partial(_of_tier, "ordinary"),
        required=False,
    ),
)
"""The kinds of finding, worst first. A token of several kinds counts under the first."""
