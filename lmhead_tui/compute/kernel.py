"""The fastest float32 matrix products on each device.

torch's default on x86 is MKL, which is slow on AMD processors. With AVX-512, oneDNN takes its place
there. Without it, numpy's OpenBLAS does, in the workers that have one thread each.
"""

from pathlib import Path

import numpy as np
import torch

from lmhead_tui.compute.threads import in_single_thread_worker

Tile = tuple[slice, slice]

_TYPICAL_ROWS = 2048
_PANEL_COLUMNS = {"cpu": 128, "cuda": 1024}
_OPENBLAS_PANEL_COLUMNS = 512
_CPU_INFO = Path("/proc/cpuinfo")
_AMD = _CPU_INFO.exists() and b"AuthenticAMD" in _CPU_INFO.read_bytes()
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN = _AMD and _AVX512 and torch.backends.mkldnn.is_available()
_OPENBLAS = _AMD and not _ONEDNN


def inner_products(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Give the (m, n) inner products of the rows of `left` (m, d) and of `right` (n, d)."""
    if _ONEDNN and left.is_cpu:
        result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
        return result
    return _product(left, right.T)


def own_products(rows: torch.Tensor) -> torch.Tensor:
    """Give the (..., k, k) inner products within each group of `rows` (..., k, d)."""
    return _product(rows, rows.mT)


def upper_gram(block: torch.Tensor) -> list[tuple[Tile, torch.Tensor]]:
    """Give tiles of BᵀB that cover its upper triangle, for a block B (n, d)."""
    width = block.shape[1]
    if _uses_openblas(block):
        # numpy multiplies a matrix by its own transpose in half the time, so the squares on the
        # diagonal are tiles of their own.
        size = _OPENBLAS_PANEL_COLUMNS
        panels = [slice(left, left + size) for left in range(0, width, size)]
        tiles = [(one, one) for one in panels] + [(slice(one.start), one) for one in panels[1:]]
    else:
        size = _PANEL_COLUMNS[block.device.type]
        tiles = [(slice(left + size), slice(left, left + size)) for left in range(0, width, size)]
    columns = transposed(block)
    return [(tile, inner_products(columns[tile[0]], columns[tile[1]])) for tile in tiles]


def packed(right: torch.Tensor) -> torch.Tensor:
    """Give `right` in the layout that `inner_products` reads fastest. Use it for nothing else."""
    if _ONEDNN and right.is_cpu:
        return torch.ops.mkldnn._reorder_linear_weight(right, _TYPICAL_ROWS)
    return right.T.contiguous().T if _OPENBLAS and right.is_cpu else right


def transposed(matrix: torch.Tensor) -> torch.Tensor:
    """Give the transpose. For oneDNN it is copied now, or each product would copy its own slice."""
    if not (_ONEDNN and matrix.is_cpu):
        return matrix.T
    # A channel shuffle is a vectorised transpose, twice as fast as `matrix.T.contiguous()`.
    one_pixel = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(one_pixel, len(matrix)).reshape(matrix.T.shape)


def _product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    if not _uses_openblas(left):
        return left @ right
    # The callers look for NaN and Inf themselves, so numpy need not warn of them.
    with np.errstate(all="ignore"):
        return torch.from_numpy(left.numpy() @ right.numpy())


def _uses_openblas(matrix: torch.Tensor) -> bool:
    return _OPENBLAS and matrix.is_cpu and in_single_thread_worker()
