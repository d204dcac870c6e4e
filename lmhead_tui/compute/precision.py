"""Keep float32 products in float32, whatever the environment or a host program has asked for."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from lmhead_tui.process_wide import shared_setting

_BACKENDS: tuple[Any, ...] = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off TF32, bf16 products and autocast, which would each cost three digits or more."""
    with (
        _ieee_products(),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


@contextmanager
def standard_settings() -> Iterator[None]:
    """Use full precision, and make new tensors float32 on the CPU, whatever the host's defaults."""
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with full_precision(), _float32_by_default(), on_cpu:
        yield


@shared_setting
def _float32_by_default() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


@shared_setting
def _ieee_products() -> Iterator[None]:
    """torch has a setting for each back end, and an older one for all, which must agree."""
    before = [backend.fp32_precision for backend in _BACKENDS]
    for backend in _BACKENDS:
        backend.fp32_precision = "ieee"
    # Read only now: while a back end disagrees with the older setting, reading it raises.
    overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, value in zip(_BACKENDS, before, strict=True):
            # A value that came from `torch.backends.fp32_precision` must go on following it.
            backend.fp32_precision = "none"
            if backend.fp32_precision != value:
                backend.fp32_precision = value
