"""The input embedding of an untied model, which the glitch score reads beside the head."""

from dataclasses import dataclass
from itertools import accumulate

import torch

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.formats.opened import Checkpoint
from lmhead_tui.checkpoint.formats.quantised import Decoder
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.stored import StoredTensor, check_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_Part = tuple[StoredTensor, Decoder]


@dataclass(frozen=True)
class InputEmbedding:
    """An untied model's embedding. It is found on demand, as it may be in another shard."""

    checkpoint: Checkpoint
    head: StoredTensor

    def shape(self, progress: Progress) -> tuple[int, int] | None:
        """Return the shape as stored, or None if there is no separate embedding to use."""
        parts, _ = self._find(progress)
        return _shape_of(parts) if parts else None

    def open(self, progress: Progress) -> Rows | None:
        """Open the embedding, cut to the head's rows, or return None if it is unusable."""
        parts, _ = self._find(progress)
        rows = self.head.shape[0]
        if not parts or _shape_of(parts)[0] < rows:
            return None
        opened = [decoder.decode(tensor.open(progress), progress) for tensor, decoder in parts]
        # Rows past the head's are for tokens that are read and never written, such as an image's.
        return opened[0] if opened[0].shape[0] == rows else _FirstRows(opened, rows)

    def notes(self, progress: Progress) -> tuple[str, ...]:
        """Return a note on why a stored embedding cannot be used, if it cannot."""
        parts, obstacle = self._find(progress)
        if parts and (rows := _shape_of(parts)[0]) < self.head.shape[0]:
            obstacle = f"{parts[0][0].name} has {rows:,} rows, fewer than the head."
        return (f"The glitch score leaves out the input embedding: {obstacle}",) if obstacle else ()

    def _find(self, progress: Progress) -> tuple[list[_Part], str | None]:
        """The parts of the embedding, or else why one that is stored cannot be used."""
        checkpoint, weights = self.checkpoint, self.checkpoint.weights
        if roles.is_embedding(self.head.name):
            return [], None
        names = roles.embeddings_beside(self.head.name, weights.names)
        try:
            tensors = [weights.tensor(name, progress) for name in names]
            rows = self.head.shape[:1]
            tensors = [tensor for tensor in tensors if tensor.shape[:1] == rows] or tensors
            if len(tensors) != 1:
                return [], f"it could be any of {', '.join(names)}." if names else None
            check_matrix(first := tensors[0], checkpoint.config)
            # Molmo keeps the last rows in a tensor of their own.
            if rest := roles.siblings_of(first.name, weights.names).get("new_embedding"):
                tensors.append(weights.tensor(rest, progress))
            parts = [
                (one, checkpoint.find_decoder(one, progress))
                for one in tensors
                if one.shape[1:] == first.shape[1:]
            ]
        except UnreachableError:
            raise  # Otherwise a brief network fault would leave a weaker score in the cache.
        except LmheadError:
            return [], f"{names[0]} is packed, or lies in a shard that is missing or damaged."
        return parts, None


def _shape_of(parts: list[_Part]) -> tuple[int, int]:
    return sum(tensor.shape[0] for tensor, _ in parts), parts[0][0].shape[1]


class _FirstRows:
    """The first rows of several matrices that are stacked one below the other."""

    def __init__(self, parts: list[Rows], rows: int) -> None:
        self._parts = list(
            zip(accumulate((p.shape[0] for p in parts), initial=0), parts, strict=False)
        )
        self.shape = (rows, parts[0].shape[1])

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Return the rows from start to stop, which may span several matrices."""
        stop = min(stop, self.shape[0])
        blocks = [
            part.read(max(start - top, 0), stop - top)
            for top, part in self._parts
            if top < stop and start < top + part.shape[0]
        ]
        return (
            blocks[0] if len(blocks) == 1 else torch.cat(blocks or [self._parts[0][1].read(0, 0)])
        )

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the rows at these ids, each from the matrix that holds it."""
        taken = self._parts[0][1].take(ids.clamp(max=self._parts[0][1].shape[0] - 1))
        for top, part in self._parts[1:]:
            taken[ids >= top] = part.take(ids[ids >= top] - top)
        return taken
