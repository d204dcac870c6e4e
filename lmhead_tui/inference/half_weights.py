"""Run a CPU model's dense layers from packed half-precision copies of their weights.

While a model writes, each layer gets only a few rows at a time, so reading and repacking its
weights takes as long as the arithmetic. FBGEMM packs them once, in half the bytes, and still
multiplies in float32. The rounding is a GPU's, which suits sampling and no exact measurement.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from lmhead_tui.compute.memory import free_bytes

_ENGINES = ("x86", "fbgemm")
_LARGEST = torch.finfo(torch.float16).max


class HalfWeights:
    """Packed copies of a model's weights. They are made only on x86, with memory to spare."""

    def __init__(self, model: Any) -> None:
        # Subclasses, such as quantised layers, compute something else.
        dense = {
            layer: layer.weight.T if type(layer) is Conv1D else layer.weight
            for layer in model.modules()
            if type(layer) in (torch.nn.Linear, Conv1D)
            and (layer.weight.dtype, layer.weight.device.type) == (torch.float32, "cpu")
        }
        self._packed: dict[Any, object] = {}
        # The copies take half this size, which leaves as much again for the run.
        size = sum(rows.nbytes for rows in dense.values())
        if torch.backends.quantized.engine in _ENGINES and size < free_bytes():
            for layer, rows in dense.items():
                if all(abs(end) < _LARGEST for end in rows.aminmax()):
                    self._packed[layer] = torch.ops.quantized.linear_prepack_fp16(rows, layer.bias)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Send the layers through the copies. The caller must hold the model."""
        own = {layer: vars(layer).get("forward") for layer in self._packed}
        for layer, packed in self._packed.items():
            layer.forward = partial(_dense, packed)
        try:
            yield
        finally:
            for layer, forward in own.items():
                if forward is None:
                    del layer.forward
                else:
                    layer.forward = forward


def _dense(packed: object, inputs: torch.Tensor) -> torch.Tensor:
    outputs: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, packed)
    return outputs
