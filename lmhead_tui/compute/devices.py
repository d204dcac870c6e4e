"""Choose a device, and fit the work to what its other users have left."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.stream import FEWEST_BLOCK_ROWS, MOST_WORKERS, RowStream, default_block_rows
from lmhead_tui.errors import LmheadError

Result = TypeVar("Result")
CPU = torch.device("cpu")
# In each worker: a block as stored, its float32 copy, its scores and their temporaries.
_BYTES_PER_BLOCK_VALUE = 16 * MOST_WORKERS
# The float64 Gram matrix, its eigenvectors and eigh's workspace.
_BYTES_PER_GRAM_VALUE = 40


def choose_device(name: str = "auto") -> torch.device:
    name = name.lower()
    if name == "auto":
        return torch.device("cuda") if torch.cuda.is_available() else CPU
    if name == "cpu":
        return CPU
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name in cards or (name == "cuda" and cards):
        return torch.device(name)
    cause = "torch sees no such CUDA GPU" if name.startswith("cuda") else "it is not supported"
    choices = ", ".join(["auto", "cpu", *cards])
    raise LmheadError(f"Cannot use the device {name!r}: {cause}. Give --device one of: {choices}.")


def working_bytes(count: int, width: int) -> int:
    """What the SVD of a head of this shape holds at once on the CPU."""
    block_values = min(count, default_block_rows(width, CPU)) * width
    return _BYTES_PER_GRAM_VALUE * width**2 + _BYTES_PER_BLOCK_VALUE * block_values


def run_where_it_fits(
    job: Callable[[RowStream], Result],
    rows: Rows,
    device: torch.device,
    notify: Callable[[str], None],
) -> Result:
    """Run `job` on `device`, with smaller blocks each time a GPU runs out, then on the CPU."""
    if device.type == "cuda":
        try:
            for block_rows, keep in _gpu_plans(rows, device):
                try:
                    return job(RowStream(rows, device, block_rows, keep))
                except RuntimeError as error:
                    _raise_unless_out_of_memory(error)
                torch.cuda.empty_cache()
        except RuntimeError as error:  # A full card can refuse even to say how full it is.
            _raise_unless_out_of_memory(error)
        notify(f"{device} ran out of memory, so the work moved to the CPU.")
    return job(RowStream(rows, CPU))


def _gpu_plans(rows: Rows, device: torch.device) -> Iterator[tuple[int, bool]]:
    """(Rows in a block, whether the head stays on the card), from the most memory to the least."""
    count, width = rows.shape
    spare = torch.cuda.mem_get_info(device)[0] * 4 // 5 - _BYTES_PER_GRAM_VALUE * width**2
    block_rows = default_block_rows(width, device)
    row_cost = _BYTES_PER_BLOCK_VALUE * width
    if count * rows.read(0, 1).nbytes + block_rows * row_cost < spare:
        yield block_rows, True
    while block_rows > FEWEST_BLOCK_ROWS:
        if block_rows * row_cost < spare:
            yield block_rows, False
        block_rows = max(block_rows // 4, FEWEST_BLOCK_ROWS)
    yield block_rows, False


def _raise_unless_out_of_memory(error: RuntimeError) -> None:
    # cuBLAS and cuSOLVER report a full card as a plain RuntimeError.
    signs = ("out of memory", "_ALLOC_FAILED", "cusolverDnCreate", "cublasCreate")
    if not any(sign in str(error) for sign in signs):
        raise error
