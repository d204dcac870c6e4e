"""The float32 product, which is all that differs between devices."""

from pathlib import Path

import torch

_TYPICAL_ROWS = 2048
_CPU_INFO = Path("/proc/cpuinfo")
# torch's default on x86 is MKL, which leaves AMD's AVX-512 unused. Elsewhere it is the faster.
_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and _CPU_INFO.exists()
    and b"AuthenticAMD" in _CPU_INFO.read_bytes()
)


def inner_products(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """(m, n) from the rows of `left` (m, d) and of `right` (n, d)."""
    if _ONEDNN and left.device.type == "cpu":
        result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
        return result
    return left @ right.T


def packed(right: torch.Tensor) -> torch.Tensor:
    """`right` laid out once for many calls of `inner_products`, and fit for nothing else."""
    if _ONEDNN and right.device.type == "cpu":
        right = torch.ops.mkldnn._reorder_linear_weight(right, _TYPICAL_ROWS)
    return right


def transposed(matrix: torch.Tensor) -> torch.Tensor:
    """The transpose, laid out once as `inner_products` would lay out each slice of it."""
    return matrix.T.contiguous() if _ONEDNN and matrix.device.type == "cpu" else matrix.T
