"""Choose a device, and fit the work to the memory that other programs have left on it."""

import gc
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.memory import (
    block_bytes,
    check_memory,
    free_bytes,
    free_bytes_in_context,
    gram_bytes,
    is_out_of_memory,
)
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import CPU, FEWEST_BLOCK_ROWS, RowStream, default_block_rows
from lmhead_tui.errors import LmheadError

Result = TypeVar("Result")
_USABLE_SHARE = 0.8  # Of a card's free memory. The allocator wastes some.
_ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")


def choose_device(name: str = "auto") -> torch.device:
    """Give the best device for `name`. A card has its index, since "cuda" differs by thread."""
    return candidate_devices(name)[0]


def candidate_devices(name: str) -> list[torch.device]:
    """List the devices that `name` allows, best first.

    `auto` leads with the emptiest card, and `cuda` with the one that the host program has chosen.
    """
    name = name.lower()
    if name == "cpu":
        return [CPU]
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [torch.device("cuda", index) for index in range(count)]
    cards = [card for card in present if _torch_has_code_for(card)]
    if name in map(str, cards):
        return [torch.device(name)]
    if name in ("auto", "cuda") and cards:
        cards.sort(key=lambda card: card.index != torch.cuda.current_device())
        return sorted(cards, key=free_bytes, reverse=True) if name == "auto" else cards
    if name == "auto":
        return [CPU]
    if name in map(str, present) or (name == "cuda" and present):
        cause = "this build of torch has no code for that GPU"
    else:
        cause = "torch sees no such CUDA GPU" if name.startswith("cuda") else "it is not supported"
    choices = ", ".join(["auto", "cpu", *map(str, cards)])
    raise LmheadError(f"Cannot use the device {name!r}: {cause}. Give --device one of: {choices}.")


def _torch_has_code_for(card: torch.device) -> bool:
    """Tell whether torch was built for the card. It lists others too, and then fails on them.

    sm_86 is machine code for cards from 8.6 to 8.9. compute_86 serves any later card too.
    """
    major, minor = torch.cuda.get_device_capability(card)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


def has_bf16_units(device: torch.device) -> bool:
    """Tell whether bf16 products are fast. Elsewhere torch emulates them, which is very slow."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu._is_avx512_bf16_supported()) and not any(map(os.getenv, _ISA_LIMITS))


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Work in full precision and, on a card, on the default CUDA stream, as the workers do."""
    with ExitStack() as settings:
        if device.type == "cuda":
            settings.enter_context(torch.cuda.device(device))
            settings.enter_context(torch.cuda.stream(torch.cuda.default_stream(device)))
        settings.enter_context(full_precision())
        yield


def run_where_it_fits(
    job: Callable[[RowStream], Result],
    rows: Rows,
    device: torch.device,
    notify: Callable[[str], None],
) -> Result:
    """Run `job` in full precision, with smaller blocks each time a card runs out, then on the CPU.

    `job` may be started several times, and its result must hold nothing on the card.
    """
    if device.type == "cuda":
        for block_rows, keep in _card_plans(rows, device):
            try:
                with working_on(device):
                    return job(RowStream(rows, device, block_rows, keep))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            gc.collect()  # The failed attempt's frames may still hold its tensors.
            torch.cuda.empty_cache()
        check_memory(*rows.shape, CPU)
        notify(f"{device} ran out of memory, so the work moved to the CPU.")
    with working_on(CPU):
        return job(RowStream(rows, CPU))


def _card_plans(rows: Rows, device: torch.device) -> Iterator[tuple[int, bool]]:
    """Yield the rows in a block and whether the head stays on the card, largest plan first."""
    count, width = rows.shape
    if not (free := free_bytes_in_context(device)):
        return
    spare = free * _USABLE_SHARE - gram_bytes(width)
    block_rows = default_block_rows(width, device)
    if count * rows.read(0, 1).nbytes + block_bytes(block_rows, width) < spare:
        yield block_rows, True
    while block_rows > FEWEST_BLOCK_ROWS:
        if block_bytes(block_rows, width) < spare:
            yield block_rows, False
        block_rows = max(block_rows // 4, FEWEST_BLOCK_ROWS)
    yield block_rows, False
