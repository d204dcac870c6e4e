"""A head's topics, free of torch so that they can be read from the cache."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.topics.themes import THEMES, Group

LEADING = 20
"""A topic's VCS, name and theme are read from this many of its strongest members."""
FEWEST_MEMBERS = 6
NO_TOPIC = -1
NO_TOPICS = "This head has no topics: no tokens lie closer together than they would in noise."


@dataclass(frozen=True, eq=False)
class Members:
    """Topic t holds `ids[offsets[t]:offsets[t + 1]]`, strongest first. A token can be in many."""

    offsets: NDArray[np.int64]
    ids: NDArray[np.int32]
    scores: NDArray[np.float32]
    """Whitened cosines to the topic's axis, in standard deviations of a random row's."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Return each topic's number of members."""
        return np.diff(self.offsets)

    @cached_property
    def topics(self) -> NDArray[np.int64]:
        """The topic of each entry of `ids`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def ranks(self) -> NDArray[np.int64]:
        """The place of each entry of `ids` in its topic, from 0."""
        return np.arange(len(self.ids)) - self.offsets[self.topics]

    def ids_of(self, topic: int, most: int | None = None) -> NDArray[np.int32]:
        """Give the ids of a topic's `most` strongest members, or of all."""
        return self.ids[self.offsets[topic] : self.offsets[topic + 1]][:most]

    def scores_of(self, topic: int, most: int | None = None) -> NDArray[np.float32]:
        """Give the scores of the members that `ids_of` gives."""
        return self.scores[self.offsets[topic] : self.offsets[topic + 1]][:most]

    def count(self, mask: NDArray[np.bool_], depth: int | None = None) -> NDArray[np.int64]:
        """(n,) how many of each topic's first `depth` members are in a `mask` over all ids."""
        counted = mask[self.ids] if depth is None else mask[self.ids] & (self.ranks < depth)
        return np.bincount(self.topics[counted], minlength=len(self))

    def share(self, mask: NDArray[np.bool_], depth: int = LEADING) -> NDArray[np.float64]:
        """Give the share of each topic's first `depth` members that are in the `mask`."""
        return self.count(mask, depth) / np.minimum(self.sizes, depth)

    def select(self, topics: NDArray[np.int64]) -> "Members":
        """Return the members of just these topics, in this order."""
        sizes = self.sizes[topics]
        offsets = np.r_[0, sizes.cumsum()]
        entries = np.arange(offsets[-1]) + np.repeat(self.offsets[topics] - offsets[:-1], sizes)
        return Members(offsets, self.ids[entries], self.scores[entries])


@dataclass(frozen=True, eq=False)
class Topics:
    """n topics in the order of the list: by theme, and with related ones side by side."""

    members: Members
    cut: float
    """The lowest score of a member. About one row of a head of noise would reach it."""
    axes: NDArray[np.float32]
    """(n, w) unit vectors among the whitened rows. `splitting` takes them back to the head."""
    centred_vcs: NDArray[np.float32]
    """Each is the centred VCS of one topic's `LEADING` members."""
    theme_codes: NDArray[np.uint8]
    """(n,) indices into `THEMES`."""

    def __len__(self) -> int:
        return len(self.members)

    def theme_of(self, topic: int) -> str:
        """Give the name of the topic's theme."""
        return THEMES[self.theme_codes[topic]].name

    def group_of(self, topic: int) -> Group:
        """Give the broad group of the topic's theme."""
        return THEMES[self.theme_codes[topic]].group

    def of_token(self, token_id: int) -> list[tuple[int, float]]:
        """(Topic, score) of each topic that holds the token, strongest first."""
        entries = np.flatnonzero(self.members.ids == token_id)
        entries = entries[np.argsort(-self.members.scores[entries], kind="stable")]
        return [(int(self.members.topics[at]), float(self.members.scores[at])) for at in entries]

    def strongest(self, rows: int) -> NDArray[np.int64]:
        """(rows,) each token's strongest topic, or `NO_TOPIC` if none holds it."""
        order = np.argsort(-self.members.scores, kind="stable")
        ids, first = np.unique(self.members.ids[order], return_index=True)
        strongest = np.full(rows, NO_TOPIC)
        strongest[ids] = self.members.topics[order[first]]
        return strongest
