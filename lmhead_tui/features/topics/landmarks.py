"""Choose the topics that are named on a map, in the terminal and in the report alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import GROUPS

_TRIES_PER_LABEL = 4
# Their labels say less than a word does.
_FORMAL_GROUPS = [GROUPS.index("word forms"), GROUPS.index("symbols")]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


def place_labels(
    catalogue: Catalogue,
    indices: NDArray[np.int64],
    box_for: Callable[[int, str], Box | None],
    most: int,
    taken: Sequence[Box] = (),
) -> Iterator[tuple[int, str, Box]]:
    """Up to `most` (topic, label, box) that overlap neither each other nor what is `taken`.

    `box_for` says where a topic's label would go, or None if it cannot be drawn. Each topic tried
    is coherent and far from those tried before, so that the labels spread over the whole map.
    """
    topics, boxes = catalogue.topics, list(taken)
    positions, merits = topics.positions[indices], topics.centred_vcs[indices].clip(0.01) ** 2
    merits = merits * np.where(np.isin(topics.group_codes[indices], _FORMAL_GROUPS), 0.25, 1)
    room = np.ones(len(indices))
    for _ in range(min(_TRIES_PER_LABEL * most, len(indices))):
        place = int((merits * room).argmax())
        index = int(indices[place])
        room = np.minimum(room, np.linalg.norm(positions - positions[place], axis=1))
        text = catalogue.label(index)
        box = box_for(index, text)
        if box and not any(map(box.overlaps, boxes)):
            boxes.append(box)
            yield index, text, box
            if len(boxes) - len(taken) == most:
                return
