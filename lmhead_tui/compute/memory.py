"""Refuse at once an analysis that the machine's free memory cannot hold."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from lmhead_tui.compute.devices import working_bytes
from lmhead_tui.errors import LmheadError

_BYTES_PER_TOKEN = 1000  # Its scores, and its strings in the tokenizer and the vocabulary.
_GROUPS = Path("/sys/fs/cgroup")


def check_memory(rows: int, width: int, device: torch.device) -> None:
    # With a GPU the host holds only the right vectors, twice while they are being stored.
    engine = working_bytes(rows, width) if device.type == "cpu" else 8 * width**2
    needed, free = engine + _BYTES_PER_TOKEN * rows, free_bytes()
    if needed > free:
        raise LmheadError(
            f"A {rows:,} x {width:,} head needs about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. Ask for more, or run it on a larger machine."
        )


def free_bytes() -> int:
    return min([psutil.virtual_memory().available, *_room_in_control_groups()])


def _room_in_control_groups() -> Iterator[int]:
    """Slurm and containers cap a job far below what the machine has free."""
    with suppress(OSError):
        own = Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        for group in (Path(own), *Path(own).parents):
            with suppress(OSError, ValueError):  # No such controller, or a limit of "max".
                limit = int((_GROUPS / group / "memory.max").read_text())
                # Anonymous pages only: the rest is file cache, which gives way.
                counts = (_GROUPS / group / "memory.stat").read_text().split()
                yield limit - int(counts[counts.index("anon") + 1])
