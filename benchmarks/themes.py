"""How many topics are in the right theme, on a model that the themes were not developed on.

python -m benchmarks.themes            scores the labels in theme_labels.json
python -m benchmarks.themes MODEL      prints a seeded sample of topics to label, without themes

The labels are model-labelled, from each topic's first tokens alone. A topic lists the theme that
fits it best, and then any other that a reader would accept.
"""

import json
import sys
from pathlib import Path

import numpy as np

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.topics.run import find_topics

SAMPLED, SHOWN = 200, 10


def print_sample(name: str) -> None:
    model = open_model(name, OpenOptions())
    topics = find_topics(model)
    for index in np.random.default_rng(0).choice(len(topics), SAMPLED, replace=False):
        ids = topics.members.ids_of(index, SHOWN).tolist()
        print(json.dumps([ids, "|".join(map(model.vocabulary.text_of, ids))]))


def score(name: str, labels: list[tuple[list[int], list[str]]]) -> None:
    model = open_model(name, OpenOptions())
    topics, best, accepted = find_topics(model), 0, 0
    for ids, themes in labels:
        # Another processor finds slightly different topics, so each is found again by its tokens.
        index = int(topics.members.count(model.mask_of(ids), SHOWN).argmax())
        best += topics.theme_of(index) == themes[0]
        accepted += topics.theme_of(index) in themes
    print(
        f"{name}: of {len(labels)} topics, {accepted / len(labels):.1%} are in a right theme, and "
        f"{best / len(labels):.1%} in the one that fits best."
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        print_sample(sys.argv[1])
    else:
        labelled = json.loads(Path(__file__).with_name("theme_labels.json").read_text())
        for name, labels in labelled.items():
            score(name, labels)
