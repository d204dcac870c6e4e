"""A running top-k and bottom-k of every vector's scores.

Sorting every block would cost more than the product that made it. So one cheap pass picks
the few scores that beat a pole's current k-th score, and those are merged in when enough gather.
"""

from typing import NamedTuple

import torch

_GROUP = 8
"""Rows are tested in groups, by their best score, and singly only in the groups that pass."""


class Candidates(NamedTuple):
    """Parallel lists. Pole 2i is vector i's positive one; pole 2i + 1 holds its scores negated."""

    poles: torch.Tensor
    ids: torch.Tensor
    strengths: torch.Tensor


class RunningTopK:
    """`candidates` may run in any thread. `add` takes blocks in order: ties go to the lower id."""

    def __init__(self, vectors: int, depth: int, device: torch.device) -> None:
        self._depth = depth
        self._thresholds = torch.full((vectors, 2), -torch.inf, dtype=torch.float32, device=device)
        self._pending: list[Candidates] = []

    def candidates(self, start: int, scores: torch.Tensor) -> Candidates:
        """Those of `scores` (b, n), for the tokens from `start` on, that may enter a pole."""
        size = _GROUP if len(scores) % _GROUP == 0 else 1
        groups = scores.view(-1, size, scores.shape[1])
        found = []
        for side, (sign, best) in enumerate([(1, groups.amax(1)), (-1, groups.amin(1).neg_())]):
            threshold = self._thresholds[:, side]
            # Until the first merge there are no thresholds, so take them from this block.
            if threshold[0] == -torch.inf and len(best) > self._depth:
                kth = best.topk(self._depth, dim=0, sorted=False).values.amin(0)
                threshold = kth.nextafter(threshold)
            group, vector = (best > threshold).nonzero(as_tuple=True)
            strengths = sign * groups[group, :, vector]
            hit, member = (strengths > threshold[vector, None]).nonzero(as_tuple=True)
            ids = start + group[hit] * size + member
            found.append(Candidates(2 * vector[hit] + side, ids, strengths[hit, member]))
        return _joined(found)

    def add(self, candidates: Candidates) -> None:
        # Clone what is kept, or the worker's allocator cannot release the block.
        self._pending.append(Candidates(*(column.clone() for column in candidates)))
        room = self._thresholds.numel() * self._depth
        first = len(self._pending) == 1
        if sum(len(held.ids) for held in self._pending) >= (room if first else 1.5 * room):
            self._merge()

    def result(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Ids and scores (n, 2, k): the highest, then the lowest."""
        self._merge()
        _, ids, strengths = (column.view(-1, 2, self._depth) for column in self._pending[0])
        return ids, strengths * strengths.new_tensor([[1], [-1]])

    def _merge(self) -> None:
        held = _joined(self._pending)
        # A float's bits, with a negative one's reversed, order as an integer. So one sort
        # orders by pole and then by strength.
        bits = held.strengths.view(torch.int32)
        order = ((held.poles << 32) - (bits ^ ((bits >> 31) & 0x7FFFFFFF))).argsort(stable=True)
        counts = held.poles.bincount()
        leading = (counts.cumsum(0) - counts)[:, None] + torch.arange(self._depth).to(counts)
        kept = Candidates(*(column[order[leading.flatten()]] for column in held))
        self._pending = [kept]
        self._thresholds = kept.strengths.view(-1, 2, self._depth)[:, :, -1].contiguous()


def _joined(lists: list[Candidates]) -> Candidates:
    return Candidates(*map(torch.cat, zip(*lists, strict=True)))
