"""Keep float32 products in float32, whatever the environment or a host program has asked for."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch off TF32 and autocast, which would each cost three digits."""
    try:
        before = torch.get_float32_matmul_precision()
    except RuntimeError:  # torch declines to answer once TF32 was set for a single backend.
        before = "high"
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    finally:
        torch.set_float32_matmul_precision(before)
