"""What the model has learned: the treemap of its themes, and the topics in each."""

import numpy as np

from lmhead_tui.export.figures.topics import theme_treemap
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import NO_TOPICS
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

    def described(indices: list[int]) -> list[object]:
        return [catalogue.describe(index, _TOKENS) for index in indices]

    themes = [
        (
            theme,
            described(catalogue.examples(theme)[:_EXAMPLES]),
            [(index, catalogue.name(index)) for index in theme.topics],
        )
        for band in catalogue.bands
        for theme in band.themes
    ]
    facts = {
        "why_none": None,
        "count": len(topics),
        "cut": topics.cut,
        "treemap": embed(theme_treemap(catalogue)),
        "sensitive": [
            (catalogue.describe(index, _TOKENS), found)
            for index, found in catalogue.sensitive.items()
        ],
        "glitch_heavy": described(np.flatnonzero(catalogue.glitch_heavy).tolist()),
        "themes": themes,
        "reveal": subject.reveal,
    }
    return Section("Topics", facts)
