"""Decode a head that is stored with scales, and refuse one that is packed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.roles import siblings_of
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.scaled_rows import ScaledRows
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

PLAIN_DTYPES = ("F64", "F32", "F16", "BF16")

_SCALES = ("weight_scale", "weight_scale_inv", "scale", "scale_weight", "qscale_weight")
_PACKED_BY_PART = {
    "qweight": "GPTQ or AWQ",
    "weight_packed": "compressed-tensors",
    "weight.absmax": "bitsandbytes 4-bit",
    "absmax": "bitsandbytes 4-bit",
    "SCB": "bitsandbytes 8-bit",
    "weight_scale_2": "NVFP4",
    "weight_global_scale": "NVFP4",
    "trellis": "EXL3",
    "q_weight": "EXL2",
    "W_q": "HQQ",
    "codebooks": "AQLM",
    "blocks": "MXFP4",
    "scales": "MLX",
}
_USUAL_BLOCK = (128, 128)


@dataclass(frozen=True)
class Decoder:
    """How stored values become the head's, settled from the headers alone."""

    decode: Callable[[Rows, Progress], Rows]
    notes: tuple[str, ...] = ()


AS_STORED = Decoder(lambda stored, progress: stored)


def find_decoder(
    weights: Weights, config: Config, tensor: StoredTensor, progress: Progress
) -> Decoder:
    """Choose how to decode a tensor, from its type and its siblings, or raise if it is packed.

    The config alone does not tell, since many quantised models have a plain head.
    """
    siblings = siblings_of(tensor.name, weights.names)
    scale_name = next((siblings[part] for part in _SCALES if part in siblings), None)
    _refuse_packed(tensor, {*siblings, tensor.name.rpartition(".")[2]}, scale_name is not None)
    if tensor.dtype in PLAIN_DTYPES:
        note = f"{scale_name} was not applied: the head is stored as {tensor.dtype}, not quantised."
        return Decoder(AS_STORED.decode, (note,)) if scale_name else AS_STORED
    if scale_name is None:
        return _unscaled(tensor, weights, config)
    scale = weights.tensor(scale_name, progress)
    if not scale.dtype.startswith(("F", "BF", "U8")):
        raise _packed(tensor, f"{scale.dtype} scales")
    block = _block_shape(tensor, scale, config)

    def decode(stored: Rows, progress: Progress) -> Rows:
        grid = scale.open(progress)
        scales = grid.read(0, grid.shape[0]).float()
        if scale.dtype in ("F8_E8M0", "U8"):  # MXFP8 keeps only each scale's exponent.
            scales = torch.exp2(scales - 127)
        # Despite its name, weight_scale_inv multiplies too.
        return ScaledRows(stored, scales, block)

    return Decoder(decode, (f"The head was quantised to {tensor.dtype}; {scale_name} is applied.",))


def _refuse_packed(tensor: StoredTensor, parts: set[str], scaled: bool) -> None:
    packing = next((name for part, name in _PACKED_BY_PART.items() if part in parts), None)
    if packing is None and tensor.dtype == "U8" and scaled:
        packing = "NVFP4"
    readable = tensor.dtype in PLAIN_DTYPES or tensor.dtype.startswith(("F8_E4", "F8_E5"))
    if packing is None and not readable:
        packing = f"{tensor.dtype} values"
    if packing:
        raise _packed(tensor, packing)


def _packed(tensor: StoredTensor, packing: str) -> LmheadError:
    return LmheadError(
        f"The head {tensor.name} is packed ({packing}), which lmhead does not decode. "
        "Use the unquantised model, or a GGUF of it."
    )


def _unscaled(tensor: StoredTensor, weights: Weights, config: Config) -> Decoder:
    siblings = siblings_of(tensor.name, weights.names).keys() - {"bias"}
    scaled = any("weight_scale" in name for name in weights.names)
    if siblings or scaled or config.get("quantization_config"):
        raise LmheadError(
            f"The head {tensor.name} is {tensor.dtype}, but its weight_scale is missing, and "
            "without it the values are wrong. Use a complete checkpoint, or the unquantised model."
        )
    return Decoder(
        lambda stored, progress: ScaledRows(stored, torch.ones(1, 1), stored.shape),
        (f"The head was quantised to {tensor.dtype}, and is stored with no scale.",),
    )


def _block_shape(tensor: StoredTensor, scale: StoredTensor, config: Config) -> tuple[int, int]:
    """How many rows and columns share one scale."""
    shape, grid = as_matrix(tensor.shape), as_matrix(scale.shape)
    stated = _stated_blocks(config.get("quantization_config"))
    for block in (shape, (1, shape[1]), *stated, _USUAL_BLOCK):
        if len(scale.shape) <= 2 and all(map(_covers, block, shape, grid)):
            return block
    if len(scale.shape) == 2 and min(grid) > 0:
        rows, columns = map(_possible_sides, shape, grid)
        if len(rows) == len(columns) == 1:
            return rows.pop(), columns.pop()
    raise LmheadError(
        f"{scale.name} has the shape {list(scale.shape)}, which does not say which part of "
        f"{tensor.name} each scale is for. Use the unquantised model."
    )


def _covers(side: int, length: int, count: int) -> bool:
    return side > 0 and -(-length // side) == count


def _possible_sides(length: int, count: int) -> set[int]:
    """The sides of `count` blocks that share a length evenly, or are a power of two."""
    sides = [1 << power for power in range(length.bit_length())]
    sides += [length // count] * (length % count == 0)
    return {side for side in sides if _covers(side, length, count)}


def _stated_blocks(settings: object) -> list[tuple[int, int]]:
    if not isinstance(settings, dict):
        return []
    blocks = [block for section in settings.values() for block in _stated_blocks(section)]
    match settings.get("weight_block_size") or settings.get("block_structure"):
        case [int(rows), int(columns)]:
            blocks.append((rows, columns))
    if isinstance(group := settings.get("group_size"), int):
        blocks.append((1, group))
    return blocks
