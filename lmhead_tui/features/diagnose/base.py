"""What a base model shows about a checkpoint that was made from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmhead_tui.checkpoint.repair_record import retired_ids
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence
from lmhead_tui.features.diagnose.survey import Floats, Ids, Matrix, batches, evenly, lengths
from lmhead_tui.features.diagnose.training import SAME

_SAMPLE_ROWS = 512
_CARRIED = 0.6
"""This is a share of the usual row's move. In SmolLM2, unseen rows moved 0.3, seen 1.4."""
# Distances, in units of the base's spread.
_UNRELATED = 0.8
_REPLACED = 0.5
_MOST_CARRIED = 0.05
_ROUNDING = 0.005
"""Saving in bfloat16 moves a row by less than this."""


@dataclass(frozen=True, eq=False)
class Ancestry:
    model: Evidence
    base: Evidence

    @cached_property
    def new_ids(self) -> list[int]:
        """The rows of the tokens that the base lacks."""
        vocabulary, known = self.model.vocabulary, self.base.vocabulary.ids_by_bytes
        new = (ids for token, ids in vocabulary.ids_by_bytes.items() if token not in known)
        return sorted({one for ids in new for one in ids} - {*retired_ids(vocabulary)})

    @cached_property
    def _shared(self) -> tuple[Ids, Ids]:
        """The ids, in the base and now, of the tokens that both have once."""
        before = self.base.vocabulary.ids_by_bytes
        pairs = [
            (before[token][0], ids[0])
            for token, ids in self.model.vocabulary.ids_by_bytes.items()
            if len(ids) == len(before.get(token, ())) == 1
        ]
        old, new = np.array(pairs, np.intp).reshape(-1, 2).T
        return old, new

    @cached_property
    def _pairs(self) -> list[tuple[Matrix, Matrix]]:
        """The base's and the model's head, and then their input embeddings, where they compare."""
        if not (self.base.head and self.model.head):
            return []
        old, new = self.base.matrices, self.model.matrices
        pairs = [(old.outputs, new.outputs)]
        if old.inputs or new.inputs:
            pairs.append((old.inputs or old.outputs, new.inputs or new.outputs))
        return [
            (before, after)
            for before, after in pairs
            if before.rows.shape[1] == after.rows.shape[1]
            and self._drift(before, after) < _UNRELATED * before.spread
        ]

    def _drift(self, before: Matrix, after: Matrix) -> float:
        """How far training moved the usual row, whether or not rows followed their ids."""
        old, new = (evenly(ids, _SAMPLE_ROWS) for ids in self._shared)
        if not len(old):
            return np.inf
        return float(np.median(np.minimum(*_distances(before, after, old, new))))

    @cached_property
    def is_frozen(self) -> bool:
        """Whether the rows that both have are as they were, as under a LoRA."""
        drifts = [self._drift(before, after) / before.spread for before, after in self._pairs]
        return bool(drifts) and max(drifts) < _ROUNDING

    def left_behind(self) -> dict[int, int]:
        """The old id, by the new one, of each token whose id changed without its row."""
        old, new = self._shared
        old, new = old[old != new], new[old != new]
        if len(old) and not self._pairs:
            self.model.need_head()
            raise CannotCheckError("Ids differ, and the base has no rows like this model's.")
        wrong = np.zeros(len(old), np.bool_)
        for before, after in self._pairs:
            replaced = max(_REPLACED * before.spread, 5 * self._drift(before, after))
            for places in batches(np.arange(len(old))):
                followed, stayed = _distances(before, after, old[places], new[places])
                is_other = (stayed < followed / 2) & (followed > SAME * before.spread)
                wrong[places] |= is_other | (followed > replaced)
        return dict(sorted(zip(new[wrong].tolist(), old[wrong].tolist(), strict=True)))

    def unchanged_padding(self, ids: Ids) -> Ids:
        """Return the ids that took over a padding row of the base, and left it as it was."""
        padding = self.base.vocabulary.is_kind("padding")
        ids = ids[np.isin(ids, np.flatnonzero(padding))]
        for before, after in self._pairs:
            ids = ids[lengths(after.take(ids) - before.take(ids)) < _ROUNDING * before.spread]
        return ids if self._pairs else ids[:0]

    def drifted_with_the_mean(self, ids: Ids) -> Ids:
        """Return the ids that lie far nearer a tied head's mean row than the usual row moved.

        Every row of a head is pushed at each step, so one that no text held still moves a little.
        """
        if len(self._pairs) != 1:
            # An untied input row does not move at all, which is seen without a base.
            return ids[:0]
        before, after = self._pairs[0]
        reach = min(_CARRIED * self._drift(before, after), _MOST_CARRIED * before.spread)
        return ids[lengths(after.take(ids) - after.mean) < reach]

    def left_the_unused(self, ids: Ids) -> Ids:
        """Return the ids whose rows moved differently from the unused rows, however slightly."""
        ids = ids[ids < len(self.base.vocabulary)]
        quantised = self._pairs and (
            self.model.matrices.quantisation or self.base.matrices.quantisation
        )
        if not self._pairs or quantised or not self.base.matrices.unused:
            return ids[:0]
        members = self.base.matrices.unused[0].ids
        members = members[members < len(self.model.vocabulary)]
        moved = np.zeros(len(ids), np.bool_)
        for before, after in self._pairs if len(members) else ():
            drifts = after.take(members) - before.take(members)
            common = np.median(drifts, axis=0)
            least = max(SAME * before.spread, 3 * float(np.median(lengths(drifts - common))))
            shifts = after.take(ids) - before.take(ids)
            # A row that was overwritten with an unused one has moved too, but toward them.
            gaps = [
                lengths(matrix.take(ids) - matrix.take(members).mean(0))
                for matrix in (before, after)
            ]
            moved |= (lengths(shifts - common) > least) & (gaps[1] > gaps[0])
        return ids[moved]


def _distances(before: Matrix, after: Matrix, old: Ids, new: Ids) -> tuple[Floats, Floats]:
    """Return each row's distances from the base's rows at its old id and at its new id."""
    rows, held = after.take(new), new < before.rows.shape[0]
    stayed = np.full(len(new), np.inf, np.float32)
    stayed[held] = lengths(rows[held] - before.take(new[held]))
    return lengths(rows - before.take(old)), stayed
