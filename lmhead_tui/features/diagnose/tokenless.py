"""Sort the head's rows that have no token: padding that can be sampled, and rows that learned."""

from typing import NamedTuple

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.once import once
from lmhead_tui.features.diagnose.result import RowState

_APART = 0.3
"""This is a share of the head's spread. Pythia's and T5's padding lies within 0.06."""
_INITIAL = RowState.ZERO, RowState.MEAN, RowState.RANDOM, RowState.COPIED


class TokenlessRows(NamedTuple):
    live: list[int]
    """Rows that are as they were first made, and that training did not push down."""
    learned: list[int]


@once
def tokenless_rows(case: Case) -> TokenlessRows:
    """Sort the rows with no token, leaving out those already pushed down or silenced."""
    from lmhead_tui.features.diagnose.survey import lengths  # It imports torch.

    case.need_head()
    if not (padding := case.vocabulary.is_kind("padding")).any():
        return TokenlessRows([], [])
    matrices = case.need_trained_head()
    ids = np.flatnonzero(padding & matrices.outputs.finite & ~matrices.silenced)
    if matrices.unused:
        ids = ids[~matrices.pushed_down(ids)]
    states = matrices.output_judge.states(ids)
    moved = np.array([one for one, state in states.items() if state is RowState.TRAINED], np.intp)
    # Rows that no text held all got the same updates, and lie together. Learned ones lie apart.
    head = matrices.outputs
    nearest = head.nearest(moved, padding & head.finite)
    is_apart = lengths(head.take(moved) - head.take(nearest)) > _APART * head.spread
    learned = set(moved[is_apart | (nearest == moved) | ~padding[nearest]].tolist())
    if (base := case.base) and base.head:
        # The base knows better: which rows had tokens, and which were padding all along.
        held = (one for one in states if one < len(base.vocabulary))
        learned |= {one for one in held if base.piece(one)}
        assert case.ancestry
        learned -= set(case.ancestry.unchanged_padding(ids).tolist())
    live = [one for one, state in states.items() if matrices.unused or state in _INITIAL]
    return TokenlessRows([one for one in live if one not in learned], sorted(learned))
