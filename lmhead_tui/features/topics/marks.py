"""Topics that need a look: those where a sensitive category or untrained tokens gather."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.state import AuditState
from lmhead_tui.detect.concentration import gatherings
from lmhead_tui.features.topics.result import LEADING, Members, Topics

SENSITIVE_DEPTH = 100
GLITCH_HEAVY_SHARE = 0.25
# Hits at its edge do not make a topic sensitive: "casino" is a late member of the hotels.
_FEWEST_LEADING = 4


@dataclass(frozen=True)
class SensitiveTopic:
    """A topic that holds more tokens of one category than chance would put there."""

    index: int
    category: str
    count: int
    depth: int
    """How many of its strongest members were looked at."""
    p_value: float
    """The chance of as many in any topic, for any category (Bonferroni)."""


def sensitive_topics(
    members: Members, categories: Mapping[int, str], rows: int
) -> list[SensitiveTopic]:
    """List the sensitive topics, least likely by chance first, each under one category.

    They follow the lexicon and the user's blurs, so they are worked out afresh, in milliseconds.
    """
    depths = np.minimum(members.sizes, SENSITIVE_DEPTH)
    totals = Counter(categories.values())
    found: dict[int, SensitiveTopic] = {}
    for one in gatherings(
        lambda mask: members.count(mask, SENSITIVE_DEPTH),
        depths,
        categories,
        rows,
    ):
        leading = [categories.get(key) for key in members.ids_of(one.place, LEADING).tolist()]
        if leading.count(one.category) < min(_FEWEST_LEADING, totals[one.category]):
            continue
        depth = int(depths[one.place])
        found.setdefault(
            one.place, SensitiveTopic(one.place, one.category, one.count, depth, one.p_value)
        )
    return list(found.values())


def glitch_heavy(model: AuditState, topics: Topics) -> NDArray[np.bool_]:
    """(n,) whether a quarter of a topic's leading members are likely or verified glitches."""
    return (
        topics.members.share(model.analysis.glitches.untrained | model.verified)
        >= GLITCH_HEAVY_SHARE
    )
