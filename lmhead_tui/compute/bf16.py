"""Products of bf16 matrices with float32 sums and results, on a processor's bf16 units.

The product of two bf16 numbers is exact in float32, so these are as accurate as float32 products
and at least twice as fast. Every call in torch's Python API rounds the result to bf16, which keeps
three digits. Two functions in its library do not, and they are called here through ctypes:

- MKL's `cblas_gemm_bf16bf16f32`, which is fast only on Intel's AMX units;
- `at::native::cpublas::brgemm` of ATen/native/CPUBlas.h, which runs on AVX-512's bf16 units.

A row less the mean row no longer fits in bf16. So the rows go in as they are, and each group of 64
is led by two extra rows: -32·mean on the left of the product, and the mean on the right. They take
the mean's part out of the running sums before it can swamp the rest.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_float, c_int, c_int64, c_void_p
from itertools import product
from typing import Any

import torch

from lmhead_tui.compute.kernel import transposed_copy
from lmhead_tui.compute.threads import MOST_WORKERS, own_thread_count

Panels = Sequence[tuple[slice, slice]]
"""Each is a range of rows that starts at 0, and a range of columns."""
Kernel = Callable[[torch.Tensor, torch.Tensor, Panels], list[torch.Tensor]]
"""From a block B (n, d) and a shift s (d,), each panel of BᵀB - n·sᵀs.

Both are float32 tensors on the CPU whose values fit in bf16. d and the panels' edges are
multiples of TILE.
"""
TILE = 64
_GROUP_ROWS = 64  # A power of two, so that a bf16 number times half of it is exact.
_RUN_ROWS = 4 * (_GROUP_ROWS + 2)  # brgemm adds in sequence, and a longer run would lose digits.
_ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")
_ROW_MAJOR, _AS_IS, _TRANSPOSED = 101, 111, 112  # CBLAS's constants.


def _exported(name: str, *parameters: Any) -> Any:
    """None if this build of torch lacks it. A C++ name spells out the parameters' types."""
    function = getattr(ctypes.CDLL(torch._C.__file__), name, None)
    if function is not None:
        function.argtypes, function.restype = parameters, None
    return function


_gemm = _exported(
    "cblas_gemm_bf16bf16f32",
    *[c_int] * 6, c_float, c_void_p, c_int, c_void_p, c_int, c_float, c_void_p, c_int,
)  # fmt: skip
_brgemm = _exported(
    "_ZN2at6native7cpublas6brgemmEllllllbPKN3c108BFloat16ES5_Pfb",
    *[c_int64] * 6, c_bool, *[c_void_p] * 3, c_bool,
)  # fmt: skip


def has_bf16_units(device: torch.device) -> bool:
    """Without them torch emulates bf16, which is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu._is_avx512_bf16_supported()) and not any(map(os.getenv, _ISA_LIMITS))


def fast_kernel() -> Kernel | None:
    """The kernel that beats float32 products on this processor, if there is one."""
    kernel = _kernel_for_processor()
    return kernel if kernel and gives_right_sums(kernel) else None


def gives_right_sums(kernel: Kernel) -> bool:
    """torch promises nothing about these functions, so each run tries one on a known answer."""
    steps = torch.arange(5 * _GROUP_ROWS * 2 * TILE, dtype=torch.float32, device="cpu")
    block = (steps * 7 % 31 - 15).view(-1, 2 * TILE)  # Small integers, so every sum is exact.
    shift, everything = block[1].clone(), slice(0, 2 * TILE)
    (found,) = kernel(block, shift, [(everything, everything)])
    block, shift = block.double(), shift.double()
    return torch.equal(found.double(), block.T @ block - len(block) * shift.outer(shift))


def _kernel_for_processor() -> Kernel | None:
    if not has_bf16_units(torch.device("cpu")):
        return None
    if torch.cpu._is_amx_tile_supported():
        return mkl_panels if _gemm else None
    # Without oneDNN, or with its instructions limited, brgemm throws a C++ exception, which
    # would end the process.
    usable = _brgemm and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    # It keeps to one thread in each worker. Given many more, float32 products win.
    return brgemm_panels if usable and own_thread_count() <= 2 * MOST_WORKERS else None


def mkl_panels(block: torch.Tensor, shift: torch.Tensor, panels: Panels) -> list[torch.Tensor]:
    groups, results = _grouped(block, shift), _empty_panels(block, panels)
    right = torch.cat([shift.expand(len(groups), 2, -1), groups], 1).bfloat16()
    left = right.clone()
    left[:, :2] *= -_GROUP_ROWS // 2
    depth, width = right.flatten(0, 1).shape
    for (_, columns), out in zip(panels, results, strict=True):
        a, b, c = left.data_ptr(), right[:, :, columns].data_ptr(), out.data_ptr()
        m, n = out.shape
        _gemm(_ROW_MAJOR, _TRANSPOSED, _AS_IS, m, n, depth, 1, a, width, b, width, 0, c, n)
    return results


def brgemm_panels(block: torch.Tensor, shift: torch.Tensor, panels: Panels) -> list[torch.Tensor]:
    groups, results = _grouped(block, shift), _empty_panels(block, panels)
    pairs = block.new_empty(len(groups), 1 + _GROUP_ROWS // 2, len(shift), dtype=torch.int32)
    _pair(groups[:, 0::2], groups[:, 1::2], out=pairs[:, 1:])
    correction = shift.expand_as(pairs[:, 0])
    _pair(correction, correction, out=pairs[:, 0])
    # The right side is laid out TILE columns at a time, and the left side a column to a row.
    by_tile = pairs.flatten(0, 1).unflatten(1, (-1, TILE)).transpose(0, 1)
    right = by_tile.clone(memory_format=torch.contiguous_format)
    correction = correction * (-_GROUP_ROWS // 2)
    _pair(correction, correction, out=pairs[:, 0])
    left = transposed_copy(pairs.flatten(0, 1).view(torch.float32))

    depth, left_at, right_at = 2 * left.shape[1], left.data_ptr(), right.data_ptr()
    for (_, columns), out in zip(panels, results, strict=True):
        m, n = out.shape
        for first, start in product(range(0, n, TILE), range(0, depth, _RUN_ROWS)):
            a = left_at + 2 * start
            b = right_at + 2 * ((columns.start + first) * depth + start * TILE)
            c = out.data_ptr() + 4 * first
            adding, paired = start > 0, True
            _brgemm(m, TILE, min(_RUN_ROWS, depth - start), depth, TILE, n, adding, a, b, c, paired)
    return results


def _grouped(block: torch.Tensor, shift: torch.Tensor) -> torch.Tensor:
    """(groups, 64, d). The last group is filled up with `shift`, which its correction cancels."""
    if missing := -len(block) % _GROUP_ROWS:
        block = torch.cat([block, shift.expand(missing, -1)])
    return block.contiguous().unflatten(0, (-1, _GROUP_ROWS))


def _pair(first: torch.Tensor, second: torch.Tensor, out: torch.Tensor) -> None:
    """Two bf16 values in each 32 bits, as the units read them. bf16 is float32's upper half."""
    torch.bitwise_right_shift(first.view(torch.int32), 16, out=out)
    out.bitwise_and_(0xFFFF).bitwise_or_(second.view(torch.int32))


def _empty_panels(block: torch.Tensor, panels: Panels) -> list[torch.Tensor]:
    """The kernels trust their pointers, so the operands are checked here."""
    shapes = [(block[:, rows].shape[1], block[:, columns].shape[1]) for rows, columns in panels]
    if not block.is_cpu or block.dtype != torch.float32 or any(n % TILE for _, n in shapes):
        raise ValueError(f"The bf16 kernels cannot take a {block.dtype} block of {block.shape}.")
    return [block.new_empty(shape) for shape in shapes]
