"""How much memory the work needs, and how much a device has free."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from lmhead_tui.compute.stream import CPU, default_block_rows
from lmhead_tui.compute.threads import MOST_WORKERS
from lmhead_tui.errors import LmheadError

_BYTES_PER_TOKEN = 1000  # Its scores, and its strings in the tokenizer and the vocabulary.
_GROUPS = Path("/sys/fs/cgroup")
# These report a lack of memory as a plain RuntimeError, which only its text tells apart.
_OUT_OF_MEMORY_TEXTS = (
    "DefaultCPUAllocator",  # torch on the CPU
    "Cannot allocate memory",  # mmap
    "std::bad_alloc",
    "out of memory",  # The CUDA runtime
    "_ALLOC_FAILED",  # cuBLAS, cuSOLVER and cuDNN
    "cublasCreate",
    "cusolverDnCreate",
)


def gram_bytes(width: int) -> int:
    """Count the float64 Gram matrix, its eigenvectors and eigh's workspace."""
    return 40 * width**2


def block_bytes(block_rows: int, width: int) -> int:
    """Count each worker's block as stored, its float32 copy, its scores and their temporaries."""
    return 16 * MOST_WORKERS * block_rows * width


def check_memory(rows: int, width: int, device: torch.device) -> None:
    """Refuse at once an analysis on `device` that the machine's own memory cannot hold."""
    if device.type == "cpu":
        engine = gram_bytes(width) + block_bytes(min(rows, default_block_rows(width, CPU)), width)
    else:
        engine = 8 * width**2  # Only the right vectors, twice while they are being stored.
    needed, free = engine + _BYTES_PER_TOKEN * rows, free_bytes(CPU)
    if needed > free:
        raise LmheadError(
            f"A {rows:,} x {width:,} head needs about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. Free some memory, or use a larger machine."
        )


def free_bytes(device: torch.device = CPU) -> int:
    """Give the memory that is free on a device, without starting to use it.

    Asking CUDA would leave a context of hundreds of megabytes on a card that may be someone else's.
    """
    if device.type == "cpu":
        return min([psutil.virtual_memory().available, *_room_in_control_groups()])
    import pynvml

    # NVML's numbers for the cards ignore CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
    uuid = f"GPU-{torch.cuda.get_device_properties(device).uuid}"
    try:
        pynvml.nvmlInit()
        unreserved = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(uuid)).free
    except pynvml.NVMLError:  # An AMD card, a MIG slice, or one that shares the CPU's memory.
        return free_bytes_in_context(device)
    return unreserved + _cached_bytes(device)


def free_bytes_in_context(card: torch.device) -> int:
    """Start using a card, and give the memory that is then free on it."""
    try:
        return torch.cuda.mem_get_info(card)[0] + _cached_bytes(card)
    except RuntimeError:  # It is full, or another process has it to itself.
        return 0


def _cached_bytes(card: torch.device) -> int:
    """Count the blocks that torch has reserved and would use again."""
    return torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether the error means that the CPU or a card had no memory left."""
    if isinstance(error, RuntimeError) and any(text in str(error) for text in _OUT_OF_MEMORY_TEXTS):
        return True
    return isinstance(error, MemoryError | torch.OutOfMemoryError)


def _room_in_control_groups() -> Iterator[int]:
    """Yield the memory left under each cgroup limit, which Slurm and containers set."""
    with suppress(OSError):
        own = Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        for group in (Path(own), *Path(own).parents):
            with suppress(OSError, ValueError):  # No such controller, or a limit of "max".
                limit = int((_GROUPS / group / "memory.max").read_text())
                # Anonymous pages only: the rest is file cache, which the kernel frees on demand.
                counts = (_GROUPS / group / "memory.stat").read_text().split()
                yield limit - int(counts[counts.index("anon") + 1])
