"""A running top-k and bottom-k of every vector's scores.

Sorting every block would cost more than the product that made it. So one cheap pass picks
the few scores that may enter a pole, and those are merged in when enough have gathered.
"""

from typing import NamedTuple

import torch

_GROUP = 8
"""Rows are tested in groups, by their best score, and singly only in the groups that pass."""
_SIGNS = (1, -1)
_Picked = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""Parallel lists of vectors, rows of the block and strengths. Each vector's rows ascend."""


class Candidates(NamedTuple):
    """Parallel lists. Pole 2i is vector i's positive one; pole 2i + 1 holds its scores negated."""

    poles: torch.Tensor
    ids: torch.Tensor
    strengths: torch.Tensor


class RunningTopK:
    """The strongest tokens of every pole so far.

    `candidates` may run in any thread. `add` must get the blocks in order, so that ties go to the
    lower id.
    """

    def __init__(self, vectors: int, depth: int, device: torch.device) -> None:
        self._depth = depth
        self._thresholds = torch.full((vectors, 2), -torch.inf, dtype=torch.float32, device=device)
        self._pending: list[Candidates] = []

    def candidates(self, start: int, scores: torch.Tensor) -> Candidates:
        """Pick those of `scores` (b, n), for the tokens from `start` on, that may enter a pole."""
        size = _GROUP if len(scores) % _GROUP == 0 else 1
        groups = scores.view(-1, size, scores.shape[1])
        pick = self._above_threshold if scores.is_cpu else self._in_leading_groups
        found = []
        for side, best in enumerate([groups.amax(1), groups.amin(1).neg_()]):
            vectors, rows, strengths = pick(groups, best, side)
            found.append(Candidates(2 * vectors + side, start + rows, strengths))
        return _joined(found)

    def _above_threshold(self, groups: torch.Tensor, best: torch.Tensor, side: int) -> _Picked:
        """Pick the scores that beat their pole's current k-th score, which are few."""
        threshold = self._thresholds[:, side]
        # Until the first merge there are no thresholds, so take them from this block.
        if threshold[0] == -torch.inf and len(best) > self._depth:
            kth = best.topk(self._depth, dim=0, sorted=False).values.amin(0)
            threshold = kth.nextafter(threshold)
        group, vector = (best > threshold.contiguous()).nonzero(as_tuple=True)
        strengths = _SIGNS[side] * groups[group, :, vector]
        hit, member = (strengths > threshold[vector, None]).nonzero(as_tuple=True)
        return vector[hit], group[hit] * groups.shape[1] + member, strengths[hit, member]

    def _in_leading_groups(self, groups: torch.Tensor, best: torch.Tensor, side: int) -> _Picked:
        """Pick all of each pole's k best groups, which hold its k best scores.

        Their number is known beforehand, so the host never waits for a card to count them.
        """
        _, size, count = groups.shape
        leading = best.argsort(dim=0, descending=True, stable=True)[: self._depth].sort(0).values
        members = torch.arange(size, device=groups.device)[:, None]
        rows = (leading[:, None] * size + members).flatten(0, 1)
        strengths = _SIGNS[side] * groups.flatten(0, 1).gather(0, rows)
        vectors = torch.arange(count, device=groups.device).repeat(len(rows))
        return vectors, rows.flatten(), strengths.flatten()

    def add(self, candidates: Candidates) -> None:
        """Take in the next block's candidates."""
        # Clone what is kept, or the worker's allocator cannot release the block.
        self._pending.append(Candidates(*(column.clone() for column in candidates)))
        room = self._thresholds.numel() * self._depth
        first = len(self._pending) == 1
        if sum(len(held.ids) for held in self._pending) >= (room if first else 1.5 * room):
            self._merge()

    def result(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Give the ids and scores (n, 2, k): the highest, then the lowest."""
        self._merge()
        _, ids, strengths = (column.view(-1, 2, self._depth) for column in self._pending[0])
        return ids, strengths * strengths.new_tensor([[1], [-1]])

    def _merge(self) -> None:
        held = _joined(self._pending)
        # A float's bits, with a negative one's reversed, order as an integer. So one sort
        # orders by pole and then by strength.
        bits = held.strengths.view(torch.int32)
        order = ((held.poles << 32) - (bits ^ ((bits >> 31) & 0x7FFFFFFF))).argsort(stable=True)
        poles = torch.arange(self._thresholds.numel(), device=order.device)
        firsts = torch.searchsorted(held.poles[order], poles)
        leading = firsts[:, None] + torch.arange(self._depth, device=order.device)
        kept = Candidates(*(column[order[leading.flatten()]] for column in held))
        self._pending = [kept]
        self._thresholds = kept.strengths.view(-1, 2, self._depth)[:, :, -1].contiguous()


def _joined(lists: list[Candidates]) -> Candidates:
    return Candidates(*map(torch.cat, zip(*lists, strict=True)))
