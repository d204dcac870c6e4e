"""Where the rows that training never used lie.

Every token that is never the right answer gets the same push at each step, so such rows end up in
a tight group. A row within the group is unused. One that merely leans toward it may work well.
"""

from dataclasses import dataclass

import numpy as np

from lmhead_tui.features.diagnose.survey import Floats, Ids, Matrix, evenly, lengths

_MOST_ROWS = 128
_FEWEST_ROWS = 3
_WIDEST = 0.3
_LEAST_PUSH = 0.15
_EXACT = 1e-5
"""Rows that went through training started apart, and are never exactly equal."""
_USUAL_COSINES = 0.9


@dataclass(frozen=True, eq=False)
class UnusedGroup:
    ids: Ids
    centre: Floats
    radius: float

    @classmethod
    def of(cls, matrix: Matrix, ids: Ids) -> "UnusedGroup":
        """Measure the centre and the radius of these rows."""
        rows = matrix.take(ids)
        return cls(ids, rows.mean(0), float(np.median(lengths(rows - rows.mean(0)))))

    def is_tight(self, matrix: Matrix) -> bool:
        """Return whether the rows lie much closer together than the matrix's rows do."""
        return self.radius < _WIDEST * matrix.spread


def unused_groups(head: Matrix, never_seen: Ids, *seldom_seen: Ids) -> list[UnusedGroup]:
    """The tight group, if there is one, among each of these sets of rows."""
    sure = _tight_group(head, never_seen)
    others = [group for ids in seldom_seen if (group := _tight_group(head, ids))]
    # Rows that were filled in after training, as copies of the stop token say, are tight too.
    if not sure:
        return [
            group
            for group in others
            if group.radius > _EXACT * head.spread and _was_pushed(head, group)
        ]
    return [sure, *(group for group in others if _lies_beside(head, group, sure))]


def _tight_group(head: Matrix, ids: Ids) -> UnusedGroup | None:
    rows = head.take(ids := evenly(ids, _MOST_ROWS))
    kept = np.minimum(lengths(rows), lengths(rows - head.mean)) > _LEAST_PUSH * head.spread
    ids, rows = ids[kept], rows[kept]
    if len(ids) < _FEWEST_ROWS:
        return None
    distances = np.array([lengths(rows - row) for row in rows])
    reaches = np.sort(distances)[:, _FEWEST_ROWS - 1]
    core = reaches.argmin()
    group = UnusedGroup.of(head, ids[distances[core] <= 2 * reaches[core]])
    return group if group.is_tight(head) else None


def _lies_beside(head: Matrix, group: UnusedGroup, other: UnusedGroup) -> bool:
    return bool(np.linalg.norm(group.centre - other.centre) < _WIDEST * head.spread)


def _was_pushed(head: Matrix, group: UnusedGroup) -> bool:
    """Whether the group lines up with the mean row, since the same push moves both."""
    rows = np.vstack([group.centre, head.sample])
    alignment = rows @ head.mean / lengths(rows).clip(1e-30)
    return bool(alignment[0] > np.quantile(alignment[1:], _USUAL_COSINES))
