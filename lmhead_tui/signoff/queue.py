"""The review queue: groups that one decision can settle, the required ones first, worst first."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from lmhead_tui.audit.selection import Ids, ordered
from lmhead_tui.audit.state import AuditState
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
from lmhead_tui.signoff.token_sorts import by_sort

GROUP_SIZE = 15
"""The number of tokens that an 80 x 24 terminal shows at once."""

_PLACE = "queue"
_UNTRAINED = "Bytes and reserved tokens are often left untrained on purpose. Few texts hold them."
_SUGGESTED = "These are not on lmhead's word lists, but they share a topic with tokens that are."
_INCOHERENT = "The tokens of the least coherent clusters, which the paper suggests reading."


@dataclass(frozen=True)
class Group:
    """Tokens of one sort, few enough to read at once, which one key can decide."""

    title: str
    """What it holds, as in "verified glitches: bytes"."""
    ids: list[int]
    meaning: str = ""
    kind: TokenKind | None = None
    """The kind of finding. It is None for a group that is only suggested reading."""
    required: bool = False
    inherited: bool = False


@dataclass(frozen=True)
class Queue:
    """The groups in order. No token is in two, and no stop token or template marker is in any."""

    groups: list[Group]
    suggested: dict[int, str] = field(default_factory=dict)
    """The suggestions to hide, by the category of the hit that led to each."""

    @property
    def required(self) -> list[int]:
        """The tokens that need a decision before a release."""
        return [token_id for group in self.groups if group.required for token_id in group.ids]


@dataclass(frozen=True)
class QueueGroup:
    """A group of the review queue. Each field is a key of the JSON."""

    reason: str
    """The group's title."""
    required: bool
    kind: str | None
    """The kind of finding, which is also its word in a filter."""
    meaning: str
    tokens: list[Token]
    inherited: bool = False
    """Whether the base model has these findings too."""


def findings_queue(model: AuditState, base: AuditState | None = None) -> Queue:
    """Group the findings: first those that need a decision, then those that are only listed."""
    groups, strongest = [], _strongest_topics(model)
    for found in token_findings(model, base=base):
        whole = Group(found.title, [], found.meaning, found.kind, found.required, found.inherited)
        # Only the tokens that someone must read are cut into screenfuls.
        to_read = found.required and not found.kind.advice
        for category, ids in found.by_category.items():
            sorts = by_sort(model, ids) if category == GLITCH else {category: ids}
            for sort, members in sorts.items():
                group = replace(whole, title=f"{found.title}: {sort}", ids=members)
                groups += _screenfuls(model, group, strongest) if to_read else [group]
    return Queue(groups)


def with_suggested_groups(model: AuditState, queue: Queue, progress: Progress = silent) -> Queue:
    """Add the tokens that are no findings but are worth reading. This may have to find topics."""
    if not model.has_weights:
        return queue
    leads = near_hits(model, progress)
    suggested = suggested_categories(model, leads)
    near: dict[str, list[int]] = {}
    for lead in leads:
        near.setdefault(suggested.get(lead.token_id, "flagged"), []).append(lead.token_id)
    by_score = ordered(model, "glitch")
    untrained = by_sort(model, by_score[model.likely[by_score]].tolist())
    lists = [
        *(Group(f"untrained rows: {sort}", ids, _UNTRAINED) for sort, ids in untrained.items()),
        *(Group(f"suggestions: near {name}", ids, _SUGGESTED) for name, ids in near.items()),
        Group("incoherent clusters", _incoherent(model), _INCOHERENT),
    ]
    groups, strongest = list(queue.groups), _strongest_topics(model)
    seen = {*model.markers, *(token_id for group in groups for token_id in group.ids)}
    for group in lists:
        fresh = [token_id for token_id in dict.fromkeys(group.ids) if token_id not in seen]
        groups += _screenfuls(model, replace(group, ids=fresh), strongest)
        seen.update(fresh)
    return Queue(groups, suggested)


def list_queue(
    model: AuditState,
    reveal: bool,
    progress: Progress = silent,
    required: bool = False,
    part: str = "1/1",
    base: AuditState | None = None,
) -> list[QueueGroup]:
    """List the groups' undecided tokens. With `required`, the optional groups are left out.

    `part` is one reviewer's share, as in "2/3". It goes by id, as groups differ by machine.
    """
    number, parts = _parsed_part(part)
    queue = findings_queue(model, base)
    queue = queue if required else with_suggested_groups(model, queue, progress)
    return [
        QueueGroup(
            group.title,
            group.required,
            group.kind.name if group.kind else None,
            group.meaning,
            [model.token(key, reveal, suspected=key in queue.suggested) for key in ids],
            group.inherited,
        )
        for group in queue.groups
        if group.required or not required
        if (ids := undecided(model, [key for key in group.ids if key % parts == number - 1]))
    ]


def _parsed_part(part: str) -> tuple[int, int]:
    match = re.fullmatch(r" *([0-9]{1,4}) */ *([0-9]{1,4}) *", part)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise LmheadError(
            f"{part!r} is not a part of the queue. Write 2/3 for the second of three."
        )
    return int(match[1]), int(match[2])


def next_open(model: AuditState, queue: Queue, start: int, required: bool) -> int | None:
    """Find the next required, or optional, group with an undecided token. The search wraps."""
    places = [*range(start, len(queue.groups)), *range(min(start, len(queue.groups)))]
    wanted = (place for place in places if queue.groups[place].required == required)
    return next((place for place in wanted if undecided(model, queue.groups[place].ids)), None)


def place_of(queue: Queue, token_id: int) -> int | None:
    """Find the group that holds the token."""
    return next((at for at, group in enumerate(queue.groups) if token_id in group.ids), None)


def remember_place(model: AuditState, group: Group) -> None:
    """Store one of the group's tokens, since the groups change with the lexicon and `verify`."""
    if model.review.about.get(_PLACE) != str(group.ids[0]):
        model.review.remember(_PLACE, str(group.ids[0]))


def remembered_place(model: AuditState, queue: Queue) -> int | None:
    """Find the group at which the reviewer last stopped."""
    stored = model.review.about.get(_PLACE)
    return None if stored is None else place_of(queue, int(stored))


def _incoherent(model: AuditState) -> list[int]:
    """The tokens of the less coherent half of the paper's clusters, least coherent first."""
    clusters, leading = clusters_of(model), min(PAPER_VECTORS, model.spectrum.resolved)
    poles = clusters.ids[:leading].reshape(2 * leading, -1)
    ids = poles[np.argsort(clusters.vcs[:leading].ravel(), kind="stable")[:leading]].ravel()
    return list(ids[~model.vocabulary.is_kind("padding")[ids]].tolist())


def _strongest_topics(model: AuditState) -> Ids:
    topics = cached_topics(model) if model.has_weights else None
    return topics.strongest(model.rows) if topics else np.full(model.rows, NO_TOPIC)


def _screenfuls(model: AuditState, group: Group, strongest: Ids) -> list[Group]:
    """Cut a group into as few as fit the screen, keeping a topic's or script's tokens together."""
    if len(group.ids) <= GROUP_SIZE:
        return [group] if group.ids else []
    script_of = model.analysis.forms.script_of
    themes = [script_of(key) if strongest[key] == NO_TOPIC else strongest[key] for key in group.ids]
    first = {theme: place for place, theme in reversed(list(enumerate(themes)))}
    in_order = np.array(group.ids)[np.argsort([first[theme] for theme in themes], kind="stable")]
    parts = np.array_split(in_order, math.ceil(len(in_order) / GROUP_SIZE))
    return [
        replace(group, title=f"{group.title} ({number}/{len(parts)})", ids=part.tolist())
        for number, part in enumerate(parts, 1)
    ]
