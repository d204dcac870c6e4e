"""Send a model's dense layers through the fast float32 product, which is most of a CPU's work."""

from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from lmhead_tui.compute.kernel import inner_products


def use_fast_products(model: torch.nn.Module) -> None:
    """Make each plain float32 dense layer of the model use `inner_products`."""
    layer: Any
    for layer in model.modules():
        # Subclasses, such as quantised layers, compute something else.
        if type(layer) in (torch.nn.Linear, Conv1D) and layer.weight.dtype == torch.float32:
            if type(layer) is Conv1D:  # It keeps its matrix transposed.
                layer.weight.data = layer.weight.T.contiguous().T
            rows = layer.weight.T if type(layer) is Conv1D else layer.weight
            layer.forward = partial(_dense, rows, layer.bias)


def _dense(rows: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    """(..., n) from `rows` (n, d) and `inputs` (..., d)."""
    outputs = inner_products(inputs.contiguous(), rows)
    return outputs if bias is None else outputs.add_(bias)
