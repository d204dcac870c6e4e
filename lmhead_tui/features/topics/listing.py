"""Topics as they are handed out. Each field is a key of the command line's JSON."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.topics.marks import glitch_heavy, sensitive_topics
from lmhead_tui.features.topics.naming import shown_words, topic_name
from lmhead_tui.features.topics.overview import Theme, bands_of, themes_of, topic_shares
from lmhead_tui.features.topics.result import LEADING, Topics
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.features.topics.themes import GROUPS, THEME_NAMES, THEMES, Group
from lmhead_tui.features.topics.treemap import Tile, tiles
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.words import rank_by_words, split_words

TopicOrder = Literal["index", "theme", "share", "vcs", "size", "sensitive"]
TOPIC_ORDERS: tuple[TopicOrder, ...] = get_args(TopicOrder)


@dataclass(frozen=True)
class TopicToken(Token):
    score: float
    """How far along the topic's axis the token lies, in standard deviations."""


@dataclass(frozen=True)
class Topic:
    index: int
    name: str
    theme: str
    group: Group
    share: float | None
    """Its share of the tokens that the model writes, or None until `mixture` has run."""
    centred_vcs: float
    """The VCS of its 20 strongest members, whatever k is."""
    size: int
    """How many tokens score at least `cut`."""
    cut: float
    sensitive_count: int
    """How many of all its members are sensitive."""
    sensitive: str | None
    """The category that gathers in it beyond chance."""
    glitch_heavy: bool
    position: tuple[float, float]
    """The middle of its tile in a treemap of all topics by theme, across and down from 0 to 1."""
    tokens: list[TopicToken]


class Catalogue:
    """A model's topics with their names and marks, as the review stands when it is made."""

    def __init__(
        self,
        model: AuditState,
        topics: Topics,
        reveal: bool = False,
        is_hidden: Callable[[int], bool] | None = None,
        sample: Sample | None = None,
    ) -> None:
        """`is_hidden` is for a screen, on which single tokens can be revealed.

        The shares are those in `sample` or, by default, in the largest one that is stored.
        """
        self.model, self.topics, self.reveal = model, topics, reveal
        self._is_hidden = is_hidden or partial(model.is_hidden, reveal=reveal)
        gathered = sensitive_topics(topics.members, model.sensitivity.categories, model.rows)
        self.sensitive = {one.index: one for one in gathered}
        """The sensitive topics by their index, least likely by chance first."""
        self.sensitive_counts = topics.members.count(model.sensitivity.mask)
        self.glitch_heavy = glitch_heavy(model, topics)
        sample = sample or model.stored.sample
        self.shares = (
            topic_shares(topics, sample.frequencies, self.glitch_heavy) if sample else None
        )
        """Each topic's share of the tokens that the model writes, once it has been sampled."""
        self.themes = themes_of(topics, self.shares)
        self.bands = bands_of(self.themes)

    def examples(self, theme: Theme) -> list[int]:
        """Give the theme's topics in order, without the sensitive and the glitch-heavy ones."""
        return [at for at in theme.topics if at not in self.sensitive and not self.glitch_heavy[at]]

    def name(self, index: int) -> str:
        """Name a topic by a few of its words, none of them hidden."""
        return topic_name(self.model, self.topics, index, self._is_hidden)

    def shown_words(self, ids: list[int]) -> list[str]:
        """Give the tokens as words that are safe to print, without the hidden ones."""
        return shown_words(self.model, ids, self._is_hidden)

    def describe(self, index: int, k: int = LEADING) -> Topic:
        """Describe a topic with its `k` strongest members, or with all of them if `k` is 0."""
        topics, members = self.topics, self.topics.members
        ids, scores = members.ids_of(index, k or None), members.scores_of(index, k or None)
        gathered = self.sensitive.get(index)
        tile = self._tiles[index]
        return Topic(
            index=index,
            name=self.name(index),
            theme=topics.theme_of(index),
            group=topics.group_of(index),
            share=None if self.shares is None else float(self.shares[index]),
            centred_vcs=float(topics.centred_vcs[index]),
            size=int(members.sizes[index]),
            cut=topics.cut,
            sensitive_count=int(self.sensitive_counts[index]),
            sensitive=self.model.prose(gathered.category, self.reveal) if gathered else None,
            glitch_heavy=bool(self.glitch_heavy[index]),
            position=((tile.left + tile.right) / 2, (tile.top + tile.bottom) / 2),
            tokens=[
                TopicToken(**vars(self.model.token(token_id, self.reveal)), score=score)
                for token_id, score in zip(ids.tolist(), scores.tolist(), strict=True)
            ],
        )

    @cached_property
    def _tiles(self) -> list[Tile]:
        _, counts = np.unique(self.topics.theme_codes, return_counts=True)
        themes = zip(counts.tolist(), tiles(counts.tolist(), Tile(0, 0, 1, 1), 1), strict=True)
        return [tile for count, whole in themes for tile in tiles([1] * count, whole, 1)]

    def matching(self, search: str | None, order: TopicOrder) -> NDArray[np.int64]:
        """Give the indices in `order`. In the default order, a search puts its best match first."""
        indices = self._ordered(order)
        if search is None:
            return indices
        found = self.with_words(search)
        return found if order == "index" else indices[np.isin(indices, found)]

    def _ordered(self, order: TopicOrder) -> NDArray[np.int64]:
        if order == "theme":
            themes = [theme for band in self.bands for theme in band.themes]
            return np.array([index for theme in themes for index in theme.topics], np.int64)
        gathered = np.zeros(len(self.topics))
        gathered[list(self.sensitive)] = np.arange(len(self.sensitive), 0, -1)
        keys: dict[TopicOrder, NDArray[np.number]] = {
            "index": np.zeros(len(self.topics)),
            "share": np.zeros(len(self.topics)) if self.shares is None else self.shares,
            "vcs": self.topics.centred_vcs,
            "size": self.topics.members.sizes,
            "sensitive": gathered * self.model.rows + self.sensitive_counts,
        }
        return np.argsort(-keys[order], kind="stable")

    def with_words(self, query: str) -> NDArray[np.int64]:
        """Give the topics that hold any of the words, best first."""
        members = self.topics.members
        vocabulary = self.model.vocabulary
        return rank_by_words(vocabulary, query, members.ids, members.topics, members.ranks)


def list_topics(
    model: AuditState,
    k: int = LEADING,
    limit: int = 0,
    search: str | None = None,
    *,
    order: TopicOrder = "index",
    group: str | None = None,
    theme: str | None = None,
    sensitive: bool = False,
    reveal: bool = False,
    progress: Progress = silent,
) -> list[Topic]:
    """List the first `limit` topics in `order`, or by how well they match `search`. 0 is all."""
    if k < 0 or limit < 0:
        raise LmheadError("The numbers of topics and of tokens cannot be negative. Give 0 for all.")
    if order not in TOPIC_ORDERS:
        raise LmheadError(f"Topics sort by one of: {', '.join(TOPIC_ORDERS)}.")
    if order == "share" and model.stored.sample is None:
        raise LmheadError("The topics' shares are not known yet. Run `lmhead mixture` first.")
    # Bad words are refused before the long work.
    wanted = [group_themes(group)] if group is not None else []
    wanted += [named_themes(theme)] if theme is not None else []
    if search is not None:
        split_words(search)
    catalogue = Catalogue(model, find_topics(model, progress), reveal)
    if order == "index" and search is None and (sensitive or theme):
        order = "sensitive" if sensitive else "theme"
    indices = catalogue.matching(search, order)
    for codes in wanted:
        indices = indices[np.isin(catalogue.topics.theme_codes[indices], codes)]
    if sensitive:
        indices = indices[np.isin(indices, list(catalogue.sensitive))]
    return [catalogue.describe(index, k) for index in indices[: limit or None].tolist()]


def group_themes(typed: str) -> list[int]:
    """Give the codes of a group's themes, from its name or any word of it, such as "places"."""
    group = GROUPS[_named(typed, GROUPS, "group")[0]]
    return [code for code, theme in enumerate(THEMES) if theme.group == group]


def named_themes(typed: str) -> list[int]:
    """Give the codes of the themes whose names hold the words, such as "law"."""
    return _named(typed, THEME_NAMES, "theme")


def _named(typed: str, names: Sequence[str], noun: str) -> list[int]:
    def stems(text: str) -> set[str]:
        return {word.rstrip("s") for word in re.split(r"[\s_-]+", text.casefold())} - {"and", ""}

    if places := [at for at, name in enumerate(names) if set() < stems(typed) <= stems(name)]:
        return places
    raise LmheadError(f"There is no {noun} {typed!r}. The {noun}s are: {', '.join(names)}.")
