"""The review queue: groups that one decision can settle, the required ones first, worst first."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.selection import Ids, ordered
from lmhead_tui.audit.vectors import PAPER_VECTORS, clusters_of
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.suggestions.run import near_hits, suggested_categories
from lmhead_tui.features.topics.result import NO_TOPIC
from lmhead_tui.features.topics.run import cached_topics
from lmhead_tui.progress import Progress, silent
from lmhead_tui.signoff.finding import TokenKind
from lmhead_tui.signoff.findings import token_findings, undecided
from lmhead_tui.signoff.kinds import GLITCH

GROUP_SIZE = 17
"""What an 80 x 24 terminal shows at once."""

_PLACE = "queue"
_UNTRAINED = "Bytes and reserved tokens are often untrained by design. Normal text never has them."
_SUGGESTED = "The lexicon lacks these, but they share a topic with its tokens, so read them."
_INCOHERENT = "The tokens of the least coherent clusters, which the paper suggests reading."


@dataclass(frozen=True)
class Group:
    reason: str
    """Why its tokens are in the queue, in a word or two."""
    ids: list[int]
    meaning: str = ""
    kind: TokenKind | None = None
    """None for an optional group, which the gate does not ask for."""

    @property
    def title(self) -> str:
        if self.kind is None:
            return f"{self.reason} (optional)"
        return ": ".join(dict.fromkeys([self.kind.plural, self.reason]))


@dataclass(frozen=True)
class Queue:
    """No token is in two groups, and no stop token or template marker is in any."""

    groups: list[Group]
    suggested: dict[int, str] = field(default_factory=dict)
    """The suggestions to hide, by the category of the hit that led to each."""

    @property
    def required(self) -> list[int]:
        return [token_id for group in self.groups if group.kind for token_id in group.ids]


@dataclass(frozen=True)
class QueueGroup:
    reason: str
    required: bool
    kind: str | None
    """The kind of finding, which is also its word in a filter."""
    meaning: str
    tokens: list[Token]


def required_queue(model: Model) -> Queue:
    """All that the gate asks for. Topics, if they are cached, only put like tokens together."""
    groups, strongest = [], _strongest_topics(model)
    for found in token_findings(model):
        kind, several = found.kind, len(found.by_category) > 1
        by_reason = {kind.plural: found.ids} if kind.advice and several else found.by_category
        for name, ids in by_reason.items():
            reason = kind.plural if name == GLITCH else name
            parts = [ids] if kind.advice else _in_groups(model, ids, strongest)
            groups += [Group(reason, part, kind.meaning, kind) for part in parts]
    return Queue(groups)


def with_optional_groups(model: Model, queue: Queue, progress: Progress = silent) -> Queue:
    if not model.has_weights:
        return queue
    leads = near_hits(model, progress)
    suggested = suggested_categories(model, leads)
    near: dict[str, list[int]] = {}
    for lead in leads:
        name = f"near {suggested[lead.token_id]}" if lead.token_id in suggested else "suggestions"
        near.setdefault(name, []).append(lead.token_id)
    by_score = ordered(model, "glitch")
    lists = [
        ("untrained rows", by_score[model.likely[by_score]].tolist(), _UNTRAINED),
        *((name, ids, _SUGGESTED) for name, ids in near.items()),
        ("low-VCS clusters", _incoherent(model), _INCOHERENT),
    ]
    groups, seen = list(queue.groups), {*queue.required, *model.markers}
    strongest = _strongest_topics(model)
    for reason, ids, meaning in lists:
        fresh = [token_id for token_id in dict.fromkeys(ids) if token_id not in seen]
        groups += [Group(reason, part, meaning) for part in _in_groups(model, fresh, strongest)]
        seen.update(fresh)
    return Queue(groups, suggested)


def list_queue(
    model: Model,
    reveal: bool,
    progress: Progress = silent,
    required: bool = False,
    part: str = "1/1",
) -> list[QueueGroup]:
    """The tokens that still need a decision. With `required`, the optional groups are left out.

    `part` is one reviewer's share, as in "2/3". It goes by id, as groups differ by machine.
    """
    number, parts = _parsed_part(part)
    queue = required_queue(model)
    queue = queue if required else with_optional_groups(model, queue, progress)
    return [
        QueueGroup(
            group.reason,
            group.kind is not None,
            group.kind.name if group.kind else None,
            group.meaning,
            [model.token(key, reveal, suspected=key in queue.suggested) for key in ids],
        )
        for group in queue.groups
        if (ids := undecided(model, [key for key in group.ids if key % parts == number - 1]))
    ]


def _parsed_part(part: str) -> tuple[int, int]:
    match = re.fullmatch(r" *([0-9]{1,4}) */ *([0-9]{1,4}) *", part)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise LmheadError(f"{part!r} is no part of the queue. Write 2/3 for the second of three.")
    return int(match[1]), int(match[2])


def next_open(model: Model, queue: Queue, start: int, required: bool) -> int | None:
    """The first open group from `start` on, and then round, of the required or optional ones."""
    places = [*range(start, len(queue.groups)), *range(min(start, len(queue.groups)))]
    wanted = (place for place in places if bool(queue.groups[place].kind) == required)
    return next((place for place in wanted if undecided(model, queue.groups[place].ids)), None)


def place_of(queue: Queue, token_id: int) -> int | None:
    return next((at for at, group in enumerate(queue.groups) if token_id in group.ids), None)


def remember_place(model: Model, group: Group) -> None:
    """By a token, since the groups change with the lexicon and with verification."""
    if model.review.about.get(_PLACE) != str(group.ids[0]):
        model.review.remember(_PLACE, str(group.ids[0]))


def remembered_place(model: Model, queue: Queue) -> int | None:
    stored = model.review.about.get(_PLACE)
    return None if stored is None else place_of(queue, int(stored))


def _incoherent(model: Model) -> list[int]:
    """The tokens of the less coherent half of the paper's clusters, least coherent first."""
    clusters, leading = clusters_of(model), min(PAPER_VECTORS, model.spectrum.resolved)
    poles = clusters.ids[:leading].reshape(2 * leading, -1)
    ids = poles[np.argsort(clusters.vcs[:leading].ravel(), kind="stable")[:leading]].ravel()
    return list(ids[~model.vocabulary.is_kind("padding")[ids]].tolist())


def _strongest_topics(model: Model) -> Ids:
    topics = cached_topics(model) if model.has_weights else None
    return topics.strongest(model.rows) if topics else np.full(model.rows, NO_TOPIC)


def _in_groups(model: Model, ids: list[int], strongest: Ids) -> Iterator[list[int]]:
    """As few groups as will fit the screen, with like tokens together."""
    if not ids:
        return
    themes = _themes(model, ids, strongest)
    first = {theme: place for place, theme in reversed(list(enumerate(themes)))}
    in_order = np.array(ids)[np.argsort([first[theme] for theme in themes], kind="stable")]
    yield from (
        part.tolist() for part in np.array_split(in_order, math.ceil(len(ids) / GROUP_SIZE))
    )


def _themes(model: Model, ids: list[int], strongest: Ids) -> list[object]:
    """Each token's strongest topic. Without one, its kind and script."""
    return [
        (model.vocabulary.kind_of(key), model.analysis.forms.script_of(key))
        if strongest[key] == NO_TOPIC
        else strongest[key]
        for key in ids
    ]
