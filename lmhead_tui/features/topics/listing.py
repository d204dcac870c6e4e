"""Topics as they are handed out. Each field is a key of the command line's JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.topics.marks import glitch_heavy, sensitive_topics
from lmhead_tui.features.topics.naming import shown_words, topic_name
from lmhead_tui.features.topics.result import GROUPS, LEADING, Group, Topics
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.words import rank_by_words, split_words

TopicOrder = Literal["index", "vcs", "size", "sensitive"]
TOPIC_ORDERS: tuple[TopicOrder, ...] = get_args(TopicOrder)


@dataclass(frozen=True)
class TopicToken(Token):
    score: float
    """How far along the topic's axis the token lies, in standard deviations."""


@dataclass(frozen=True)
class Topic:
    index: int
    name: str
    group: Group
    centred_vcs: float
    """Of its 20 strongest members, whatever k is."""
    size: int
    """How many tokens score at least `cut`."""
    cut: float
    sensitive_count: int
    """Among all its members."""
    sensitive: str | None
    """The category that gathers in it beyond chance."""
    glitch_heavy: bool
    position: tuple[float, float]
    """On the map, from 0 to 1."""
    tokens: list[TopicToken]


class Catalogue:
    """A model's topics with their names and marks, as the review stands when it is made."""

    def __init__(
        self,
        model: Model,
        topics: Topics,
        reveal: bool = False,
        is_hidden: Callable[[int], bool] | None = None,
    ) -> None:
        """`is_hidden` is for a screen, on which single tokens can be revealed."""
        self.model, self.topics, self.reveal = model, topics, reveal
        self._is_hidden = is_hidden or partial(model.is_hidden, reveal=reveal)
        gathered = sensitive_topics(topics.members, model.sensitivity.categories, model.rows)
        self.sensitive = {one.index: one for one in gathered}
        """By index, least likely by chance first."""
        self.sensitive_counts = topics.members.count(model.sensitivity.mask)
        self.glitch_heavy = glitch_heavy(model, topics)

    def name(self, index: int) -> str:
        return topic_name(self.model, self.topics, index, self._is_hidden)

    def label(self, index: int) -> str:
        """One word, for the map."""
        return topic_name(self.model, self.topics, index, self._is_hidden, short=True)

    def shown_words(self, ids: list[int]) -> list[str]:
        return shown_words(self.model, ids, self._is_hidden)

    def describe(self, index: int, k: int = LEADING) -> Topic:
        """With its `k` strongest members, or all of them if `k` is 0."""
        topics, members = self.topics, self.topics.members
        ids, scores = members.ids_of(index, k or None), members.scores_of(index, k or None)
        gathered = self.sensitive.get(index)
        across, down = topics.positions[index].tolist()
        return Topic(
            index=index,
            name=self.name(index),
            group=topics.group_of(index),
            centred_vcs=float(topics.centred_vcs[index]),
            size=int(members.sizes[index]),
            cut=topics.cut,
            sensitive_count=int(self.sensitive_counts[index]),
            sensitive=self.model.prose(gathered.category, self.reveal) if gathered else None,
            glitch_heavy=bool(self.glitch_heavy[index]),
            position=(across, down),
            tokens=[
                TopicToken(**vars(self.model.token(token_id, self.reveal)), score=score)
                for token_id, score in zip(ids.tolist(), scores.tolist(), strict=True)
            ],
        )

    def matching(self, search: str | None, order: TopicOrder) -> NDArray[np.int64]:
        """Indices in `order`. A search puts the best match first, unless another is asked for."""
        indices = self._ordered(order)
        if search is None:
            return indices
        found = self.with_words(search)
        return found if order == "index" else indices[np.isin(indices, found)]

    def _ordered(self, order: TopicOrder) -> NDArray[np.int64]:
        gathered = np.zeros(len(self.topics))
        gathered[list(self.sensitive)] = np.arange(len(self.sensitive), 0, -1)
        keys: dict[TopicOrder, NDArray[np.number]] = {
            "index": np.zeros(len(self.topics)),
            "vcs": self.topics.centred_vcs,
            "size": self.topics.members.sizes,
            "sensitive": gathered * self.model.rows + self.sensitive_counts,
        }
        return np.argsort(-keys[order], kind="stable")

    def with_words(self, query: str) -> NDArray[np.int64]:
        """The topics that hold any of the words, best first."""
        members = self.topics.members
        vocabulary = self.model.vocabulary
        return rank_by_words(vocabulary, query, members.ids, members.topics, members.ranks)


def list_topics(
    model: Model,
    k: int = LEADING,
    limit: int = 0,
    search: str | None = None,
    *,
    order: TopicOrder = "index",
    group: str | None = None,
    sensitive: bool = False,
    reveal: bool = False,
    progress: Progress = silent,
) -> list[Topic]:
    """The first `limit` in `order`, or by how well they match `search`. 0 is all, for `k` too."""
    if k < 0 or limit < 0:
        raise LmheadError("The numbers of topics and of tokens cannot be negative. Give 0 for all.")
    if order not in TOPIC_ORDERS:
        raise LmheadError(f"Topics sort by one of: {', '.join(TOPIC_ORDERS)}.")
    code = None if group is None else group_code(group)
    if search is not None:
        split_words(search)  # Refused before the long work.
    catalogue = Catalogue(model, find_topics(model, progress), reveal)
    worst_first = sensitive and search is None and order == "index"
    indices = catalogue.matching(search, "sensitive" if worst_first else order)
    if code is not None:
        indices = indices[catalogue.topics.group_codes[indices] == code]
    if sensitive:
        indices = indices[np.isin(indices, list(catalogue.sensitive))]
    return [catalogue.describe(index, k) for index in indices[: limit or None].tolist()]


def group_code(typed: str) -> int:
    """From a group's name or any word of it, such as "places"."""
    words = set(typed.casefold().replace("-", " ").replace("_", " ").split()) - {"and"}
    for code, group in enumerate(GROUPS):
        if words and {word.rstrip("s") for word in words} <= {w.rstrip("s") for w in group.split()}:
            return code
    raise LmheadError(f"There is no group {typed!r}. The groups are: {', '.join(GROUPS)}.")
