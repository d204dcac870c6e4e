"""The review queue: the most suspect tokens first, in groups that one decision can settle."""

from dataclasses import dataclass

import numpy as np

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.selection import ordered
from lmhead_tui.audit.vectors import PAPER_VECTORS, clusters_of
from lmhead_tui.audit.views import Token
from lmhead_tui.cache.entry import Contents
from lmhead_tui.features.suggestions.run import near_hits, suggested_categories
from lmhead_tui.progress import Progress, silent
from lmhead_tui.signoff.findings import GLITCH, findings_by_category

GROUP_SIZE = 18
"""What an 80 x 24 terminal shows at once."""
_VERSION = 1
_MOST_AT_ONCE = 2000  # Ward's method takes memory and time that grow with the square.
_PLACE = "queue"


@dataclass(frozen=True)
class Group:
    reason: str
    """Why its tokens are in the queue."""
    ids: list[int]


@dataclass(frozen=True)
class Queue:
    """No token is in two groups."""

    groups: list[Group]
    suggested: dict[int, str]
    """The suggestions to hide, by the category of the hit that led to each."""


@dataclass(frozen=True)
class QueueGroup:
    reason: str
    tokens: list[Token]


def build_queue(model: Model, progress: Progress = silent) -> Queue:
    leads = near_hits(model, progress)
    suggested = suggested_categories(model, leads)
    tiers = _without_repeats(
        {
            **{name: ids for name, ids in findings_by_category(model).items() if name != GLITCH},
            **_glitch_tiers(model),
            **_suggestion_tiers([lead.token_id for lead in leads], suggested),
            "low-VCS clusters": _incoherent(model),
        }
    )

    def compute() -> Contents:
        return Contents({"groups": _grouped(model, tiers, progress)}, {})

    stored = model.origin.derived("queue", _VERSION, list(tiers.items()), compute)
    return Queue([Group(*group) for group in stored.facts["groups"]], suggested)


def list_queue(model: Model, reveal: bool, progress: Progress = silent) -> list[QueueGroup]:
    """The tokens that have no decision yet."""
    queue = build_queue(model, progress)

    def described(token_id: int) -> Token:
        return model.token(token_id, reveal, suspected=token_id in queue.suggested)

    return [
        QueueGroup(group.reason, [described(token_id) for token_id in ids])
        for group in queue.groups
        if (ids := undecided(model, group))
    ]


def undecided(model: Model, group: Group) -> list[int]:
    return [token_id for token_id in group.ids if token_id not in model.decisions]


def next_open(model: Model, queue: Queue, start: int) -> int | None:
    """The first group from `start` on, and then round, that has a token with no decision."""
    places = [*range(start, len(queue.groups)), *range(min(start, len(queue.groups)))]
    return next((place for place in places if undecided(model, queue.groups[place])), None)


def place_of(queue: Queue, token_id: int) -> int | None:
    return next((at for at, group in enumerate(queue.groups) if token_id in group.ids), None)


def remember_place(model: Model, group: Group) -> None:
    """By a token, since the groups change with the lexicon and with verification."""
    if model.review.about.get(_PLACE) != str(group.ids[0]):
        model.review.remember(_PLACE, str(group.ids[0]))


def remembered_place(model: Model, queue: Queue) -> int:
    stored = model.review.about.get(_PLACE)
    place = None if stored is None else place_of(queue, int(stored))
    return (next_open(model, queue, 0) or 0) if place is None else place


def _glitch_tiers(model: Model) -> dict[str, list[int]]:
    ids = ordered(model, "glitch")
    ids = ids[~model.vocabulary.is_kind("padding")[ids]]
    # Words come before bytes and reserved rows, which are often untrained by design.
    ids = ids[np.argsort(~model.vocabulary.is_kind("text")[ids], kind="stable")]
    return {
        "verified glitches": ids[model.verified[ids]].tolist(),
        "likely glitches": ids[model.likely[ids]].tolist(),
    }


def _suggestion_tiers(ids: list[int], suggested: dict[int, str]) -> dict[str, list[int]]:
    tiers: dict[str, list[int]] = {}
    for token_id in ids:
        name = f"near {suggested[token_id]}" if token_id in suggested else "suggestions"
        tiers.setdefault(name, []).append(token_id)
    return tiers


def _incoherent(model: Model) -> list[int]:
    """The tokens of the less coherent half of the paper's clusters, least coherent first."""
    clusters, leading = clusters_of(model), min(PAPER_VECTORS, model.spectrum.resolved)
    poles = clusters.ids[:leading].reshape(2 * leading, -1)
    ids = poles[np.argsort(clusters.vcs[:leading].ravel(), kind="stable")[:leading]].ravel()
    return list(ids[~model.vocabulary.is_kind("padding")[ids]].tolist())


def _without_repeats(tiers: dict[str, list[int]]) -> dict[str, list[int]]:
    seen: set[int] = set()
    kept = {}
    for reason, ids in tiers.items():
        kept[reason] = [token_id for token_id in dict.fromkeys(ids) if token_id not in seen]
        seen.update(ids)
    return kept


def _grouped(
    model: Model, tiers: dict[str, list[int]], progress: Progress
) -> list[tuple[str, list[int]]]:
    from lmhead_tui.detect.groups import similar_groups

    groups: list[tuple[str, list[int]]] = []
    done, total = 0, sum(map(len, tiers.values()))
    for reason, ids in tiers.items():
        for start in range(0, len(ids), _MOST_AT_ONCE):
            some = ids[start : start + _MOST_AT_ONCE]
            centred = rows_at(model, some) - model.spectrum.mean_row.astype(np.float32)
            groups += [
                (reason, [some[at] for at in g]) for g in similar_groups(centred, GROUP_SIZE)
            ]
            done += len(some)
            progress("Grouping similar tokens", done, total)
    return groups
