"""The input embedding of an untied model, which the glitch score reads beside the head."""

from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.formats.opened import Checkpoint
from lmhead_tui.checkpoint.formats.quantised import Decoder
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix, check_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress


@dataclass(frozen=True)
class InputEmbedding:
    """It is looked for only on demand, since it may lie in another shard."""

    checkpoint: Checkpoint
    head: StoredTensor

    def shape(self, progress: Progress) -> tuple[int, int] | None:
        found, _ = self._find(progress)
        return as_matrix(found[0].shape) if found else None

    def open(self, progress: Progress) -> Rows | None:
        found, _ = self._find(progress)
        rows = self.head.shape[0]
        if not found or found[0].shape[0] < rows:
            return None
        tensor, decoder = found
        decoded = decoder.decode(tensor.open(progress), progress)
        # Rows past the head's are for tokens that are read and never written, such as an image's.
        return decoded if tensor.shape[0] == rows else _FirstRows(decoded, (rows, decoded.shape[1]))

    def notes(self, progress: Progress) -> tuple[str, ...]:
        found, obstacle = self._find(progress)
        if found and (rows := found[0].shape[0]) < self.head.shape[0]:
            obstacle = f"{found[0].name} has {rows:,} rows, fewer than the head."
        return (f"The glitch score leaves out the input embedding: {obstacle}",) if obstacle else ()

    def _find(self, progress: Progress) -> tuple[tuple[StoredTensor, Decoder] | None, str | None]:
        """The embedding, or else why one that is stored cannot be used."""
        checkpoint, weights = self.checkpoint, self.checkpoint.weights
        if roles.is_embedding(self.head.name):
            return None, None
        names = roles.embeddings_beside(self.head.name, weights.names)
        try:
            tensors = [weights.tensor(name, progress) for name in names]
            rows = self.head.shape[:1]
            tensors = [tensor for tensor in tensors if tensor.shape[:1] == rows] or tensors
            if len(tensors) != 1:
                return None, f"it could be any of {', '.join(names)}." if names else None
            decoder = checkpoint.find_decoder(tensors[0], progress)
            check_matrix(tensors[0], checkpoint.config)
        except UnreachableError:
            raise  # Or a passing fault would leave a weaker score in the cache.
        except LmheadError:
            return None, f"{names[0]} is packed, or lies in a shard that is missing or damaged."
        return (tensors[0], decoder), None


@dataclass(frozen=True)
class _FirstRows:
    rows: Rows
    shape: tuple[int, int]

    def read(self, start: int, stop: int) -> torch.Tensor:
        return self.rows.read(start, min(stop, self.shape[0]))

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        return self.rows.take(ids)
