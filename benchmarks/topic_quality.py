"""How good a set of ranked token lists is, whichever method made them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.topics.marks import sensitive_topics
from lmhead_tui.features.topics.result import LEADING, Members
from lmhead_tui.features.topics.search import distinct_lists

Lists = Sequence[list[int]]
"""Token ids, strongest first."""

COHERENT_VCS = 0.3
CONCEPT_DEPTH, CONCEPT_SHARE, FEWEST_WORDS = 50, 0.6, 5


def read_concepts() -> list[dict[str, list[str]]]:
    """The concepts that the method was tuned on, and those that were held out."""
    parts = Path(__file__).with_name("concepts.txt").read_text().split("\n\n")
    lines = ([one.split(": ") for one in part.splitlines() if one[0] != "#"] for part in parts)
    return [{name: words.split() for name, words in part} for part in lines]


def centred_vcs(model: AuditState, lists: Lists) -> np.ndarray:
    """Of each list's top 20, from the head's own rows and not from what a method says of itself."""
    values = []
    for ids in lists:
        rows = rows_at(model, ids[:LEADING]) - model.spectrum.mean_row
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        values.append((np.square(rows.sum(0)).sum() - len(rows)) / (len(rows) ** 2 - len(rows)))
    return np.array(values, np.float32)


def distinct_coherent(model: AuditState, lists: Lists) -> list[int]:
    """The places of the coherent lists that share under half their top 20 with any other kept."""
    full = [place for place, ids in enumerate(lists) if len(ids) >= LEADING]
    tops = [lists[place][:LEADING] for place in full]
    vcs = centred_vcs(model, tops)
    return [full[at] for at in distinct_lists(tops, vcs) if vcs[at] > COHERENT_VCS]


def concepts_found(
    model: AuditState,
    lists: Lists,
    concepts: dict[str, list[str]],
    depth: int | None = CONCEPT_DEPTH,
) -> dict[str, bool]:
    """By name, for each concept of which the vocabulary has five whole words or more."""
    tops, ids_of = [set(ids[:depth]) for ids in lists], model.vocabulary.ids_by_bytes
    found = {}
    for name, words in concepts.items():
        ids = {ids_of[token][0] for word in words if (token := f" {word}".encode()) in ids_of}
        if len(ids) >= FEWEST_WORDS:
            found[name] = max(len(ids & top) for top in tops) >= CONCEPT_SHARE * len(ids)
    return found


def hits_held(model: AuditState, lists: Lists, depth: int | None) -> tuple[int, float]:
    """How many lists are sensitive, and the share of all hits in their top `depth`."""
    ids = np.concatenate(lists).astype(np.int32)
    members = Members(np.cumsum([0, *map(len, lists)]), ids, np.zeros(len(ids), np.float32))
    categories = {token_id: hit.category for token_id, hit in model.listed.items()}
    places = [one.index for one in sensitive_topics(members, categories, model.rows)]
    held = {token_id for place in places for token_id in lists[place][:depth]}
    return len(places), len(held & model.listed.keys()) / len(model.listed)


def agreement(lists: Lists, others: Lists) -> np.ndarray:
    """For each list, the largest share of its top 20 that one of the `others` has in its own."""
    tops = [set(ids[:LEADING]) for ids in others]
    own = [set(ids[:LEADING]) for ids in lists]
    return np.array([max(len(ids & top) for top in tops) / len(ids) for ids in own])
