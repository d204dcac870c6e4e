"""The fastest float32 matrix product on each device."""

from pathlib import Path

import torch

_TYPICAL_ROWS = 2048
_CPU_INFO = Path("/proc/cpuinfo")
# torch's default on x86 is MKL, which does not use AVX-512 on AMD. oneDNN does.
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
    """`right` in the layout that `inner_products` reads fastest. Use it for nothing else."""
    if _ONEDNN and right.device.type == "cpu":
        right = torch.ops.mkldnn._reorder_linear_weight(right, _TYPICAL_ROWS)
    return right


def transposed(matrix: torch.Tensor) -> torch.Tensor:
    """The transpose. For oneDNN it is copied now, or each product would copy its own slice."""
    return transposed_copy(matrix) if _ONEDNN and matrix.device.type == "cpu" else matrix.T


def transposed_copy(matrix: torch.Tensor) -> torch.Tensor:
    """`matrix.T.contiguous()` in under half the time: a channel shuffle is a vectorised one."""
    one_pixel = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(one_pixel, len(matrix)).reshape(matrix.T.shape)
