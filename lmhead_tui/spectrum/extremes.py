"""A running top-k and bottom-k of every vector's scores."""

import torch

_GROUP = 16


class Extremes:
    """After `add` has seen every block, `ids` and `scores` are (n, 2, k): highest, then lowest."""

    def __init__(self, vectors: int, depth: int, device: torch.device) -> None:
        self.ids = torch.zeros(vectors, 2, depth, dtype=torch.int64, device=device)
        # The lowest scores are negated, so that both poles keep their highest.
        self._strengths = torch.full_like(self.ids, -torch.inf, dtype=torch.float32)

    @property
    def scores(self) -> torch.Tensor:
        return self._strengths * self._strengths.new_tensor([[1], [-1]])

    def add(self, start: int, scores: torch.Tensor) -> None:
        """Take in `scores` (n, b), which belong to the tokens from `start` on."""
        vectors, tokens = scores.shape
        size = _GROUP if tokens % _GROUP == 0 else 1
        groups = scores.view(vectors, size, -1)
        members = torch.arange(size, device=scores.device) * groups.shape[2]
        # Sorting costs more than the product that made the scores, so one cheap pass finds
        # the few groups that can hold a newcomer and only those are sorted.
        for pole, (sign, best) in enumerate([(1, groups.amax(1)), (-1, -groups.amin(1))]):
            kept, depth = self._strengths[:, pole], self.ids.shape[2]
            needed = min(int((best > kept[:, -1:]).sum(1).max()), depth)
            if needed == 0:
                continue
            chosen = best.topk(needed, sorted=False).indices
            columns = (chosen[:, :, None] + members).flatten(1)
            top = torch.cat([kept, sign * scores.gather(1, columns)], 1).topk(depth)
            ids = torch.cat([self.ids[:, pole], columns + start], 1)
            self._strengths[:, pole] = top.values
            self.ids[:, pole] = ids.gather(1, top.indices)
