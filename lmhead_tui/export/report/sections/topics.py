"""What the model has learned: the map of its topics, the sensitive ones, and each group's."""

import numpy as np

from lmhead_tui.export.figures.topics import topic_map
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import GROUPS, NO_TOPICS
from lmhead_tui.features.topics.run import find_topics

ORDER = 28
_TOKENS, _EXAMPLES = 10, 5


def section(subject: Subject) -> Section | None:
    model = subject.model
    if not model.has_weights:
        return None
    topics = find_topics(model, subject.progress)
    if not len(topics):
        return Section("Topics", {"why_none": NO_TOPICS})
    catalogue = Catalogue(model, topics, subject.reveal)
    by_vcs = np.argsort(-topics.centred_vcs, kind="stable")
    plain = by_vcs[~catalogue.glitch_heavy[by_vcs] & ~np.isin(by_vcs, list(catalogue.sensitive))]

    def described(indices: list[int]) -> list[object]:
        return [catalogue.describe(index, _TOKENS) for index in indices]

    groups = [
        (
            group,
            described(plain[topics.group_codes[plain] == code][:_EXAMPLES].tolist()),
            [(index, catalogue.name(index)) for index in indices],
        )
        for code, group in enumerate(GROUPS)
        if (indices := np.flatnonzero(topics.group_codes == code).tolist())
    ]
    facts = {
        "why_none": None,
        "count": len(topics),
        "cut": topics.cut,
        "map": embed(topic_map(catalogue)),
        "sensitive": [
            (catalogue.describe(index, _TOKENS), found)
            for index, found in catalogue.sensitive.items()
        ],
        "glitch_heavy": described(np.flatnonzero(catalogue.glitch_heavy).tolist()),
        "groups": groups,
        "reveal": subject.reveal,
    }
    return Section("Topics", facts)
