"""The overview of a model's topics: its themes, their shares of its text, and their treemap."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.topics.result import NO_TOPIC, Topics
from lmhead_tui.features.topics.themes import THEMES, Group
from lmhead_tui.features.topics.treemap import Tile, tiles
from lmhead_tui.wording import counted

_SUBJECTS_HEIGHT = 0.78


@dataclass(frozen=True)
class Theme:
    """A named set of related topics. Each field is a key of the command line's JSON."""

    name: str
    group: Group
    general: bool
    """Whether its tokens turn up in text on any subject, as grammar and punctuation do."""
    share: float | None
    """Its share of the tokens that the model writes, or None until `mixture` has run."""
    topics: list[int]
    """The indices of its topics, largest share first or, until that is known, tightest first."""

    @property
    def weight(self) -> float:
        """Its area in a treemap: its share or, until that is known, its number of topics."""
        return len(self.topics) if self.share is None else self.share

    def amount(self, in_words: bool = False) -> str:
        """Give its weight as a bare figure, or in words."""
        if self.share is None:
            return counted(len(self.topics), "topic") if in_words else f"{len(self.topics):,}"
        return f"{self.share:.1%}" + " of tokens" * in_words

    def labels(self) -> list[str]:
        """Give labels for its tile, longest first. The last is a short name with no figure."""
        short = re.split(" and | of ", self.name)[0].removeprefix("other ")
        return [f"{self.name} {self.amount()}", f"{short} {self.amount()}", short]


class Band(NamedTuple):
    """One part of the treemap. Each has its own scale, or grammar would crowd out the subjects."""

    title: str
    themes: list[Theme]
    height: float
    """Its part of the treemap's height."""

    def tiled(
        self, whole: Tile, shape: float, least_area: float, least_height: float
    ) -> list[tuple[Theme, Tile]]:
        """Give each theme its tile of `whole`. The smallest are enlarged to about `least_area`."""
        weights = np.array([theme.weight for theme in self.themes], float)
        scale = (whole.right - whole.left) * (whole.bottom - whole.top) / (weights.sum() or 1)
        placed = tiles((weights * scale).clip(least_area).tolist(), whole, shape, least_height)
        return list(zip(self.themes, placed, strict=True))


def topic_shares(
    topics: Topics, frequencies: NDArray[np.float32], left_out: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Give each topic's share of the text. A token counts for its strongest topic alone."""
    strongest = topics.strongest(len(frequencies))
    held = strongest != NO_TOPIC
    return np.where(left_out, 0, np.bincount(strongest[held], frequencies[held], len(topics)))


def themes_of(topics: Topics, shares: NDArray[np.float64] | None) -> list[Theme]:
    """Give the themes that hold a topic, largest first."""
    order = np.argsort(-(topics.centred_vcs if shares is None else shares), kind="stable")
    themes = []
    for code, one in enumerate(THEMES):
        if held := order[topics.theme_codes[order] == code].tolist():
            share = None if shares is None else float(shares[held].sum())
            themes.append(Theme(one.name, one.group, one.general, share, held))
    return sorted(themes, key=lambda theme: -theme.weight)


def bands_of(themes: Sequence[Theme]) -> list[Band]:
    """Part the themes into those that say what a text is about, and those that any text has."""
    parts = [
        ("Subject matter", [one for one in themes if not one.general], _SUBJECTS_HEIGHT),
        ("General vocabulary", [one for one in themes if one.general], 1 - _SUBJECTS_HEIGHT),
    ]
    total = sum(height for _, held, height in parts if held)
    return [
        Band(f"{title}, {_total(held)}", held, height / total)
        for title, held, height in parts
        if held
    ]


def _total(themes: Sequence[Theme]) -> str:
    total = sum(theme.weight for theme in themes)
    return counted(int(total), "topic") if themes[0].share is None else f"{total:.0%} of tokens"
