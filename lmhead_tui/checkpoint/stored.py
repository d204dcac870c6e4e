"""A tensor as a file holds it, whatever the file's format."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import FINGERPRINT_PREFIX
from lmhead_tui.checkpoint.limits import MAX_COLUMNS, MAX_ROWS
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_HASHED_AT_ONCE = 1 << 21  # Values.


@dataclass(frozen=True)
class StoredTensor:
    name: str
    file: str
    dtype: str
    """The type, as safetensors and GGUF spell it: BF16, F8_E4M3, Q6_K."""
    shape: tuple[int, ...]
    open: Callable[[Progress], Rows]
    """The stored values, undecoded, as a matrix. From the Hub, this downloads them."""


def as_matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return a shape as (rows, columns). A vector is one column, and a scalar one cell."""
    return math.prod(shape[:1]), math.prod(shape[1:])


def check_shape(rows: int, columns: int) -> None:
    """Refuse a head that is empty or past the limits."""
    if min(rows, columns) < 1:
        raise LmheadError(
            f"The head is empty ({rows:,} x {columns:,}). If it was saved from a sharded "
            "training run, gather the weights and save it again."
        )
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise LmheadError(
            f"The head is {rows:,} x {columns:,}, past the limit of {MAX_ROWS:,} rows and "
            f"{MAX_COLUMNS:,} columns. Check that it is the head, with one row for each token."
        )


def check_matrix(tensor: StoredTensor, config: Config) -> None:
    """Raise unless the tensor is a matrix with a row for each token, and within the limits."""
    if len(tensor.shape) != 2:
        raise LmheadError(
            f"{tensor.name} has the shape {list(tensor.shape)}, so it is not a matrix with a row "
            "for each token. Name the head with --tensor; if this is it, and it was saved from a "
            "sharded training run, gather the weights and save it again."
        )
    rows, columns = tensor.shape
    if rows < columns and (columns == config.vocab_size or tensor.name.endswith(("W_U", "kernel"))):
        raise LmheadError(
            f"{tensor.name} is {rows:,} x {columns:,}, with a column for each token. "
            "Save it transposed, with a row for each token."
        )
    check_shape(rows, columns)


def fingerprint(stored: Rows) -> str:
    """The SHA-256 of a matrix's bytes in row order. Reviews are keyed by it: never change v1."""
    digest = hashlib.sha256()
    step = max(1, _HASHED_AT_ONCE // stored.shape[1])
    for start in range(0, stored.shape[0], step):
        block = stored.read(start, start + step).reshape(-1).contiguous()
        digest.update(block.view(torch.uint8).numpy().data)
    return FINGERPRINT_PREFIX + digest.hexdigest()
