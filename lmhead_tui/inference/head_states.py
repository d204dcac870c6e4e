"""Watch what goes into a model's head, and what comes out."""

from dataclasses import dataclass

import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.network import Network

_PROBE = 1 / 128  # Exact in half precision, and far below any soft cap.
_NO_HEAD_LAYER = (
    "This model does not compute its logits with one linear layer that lmhead can watch, so they "
    "cannot be split. `lmhead logits --prompt` still shows its predictions."
)


@dataclass(frozen=True)
class HeadCall:
    """The head's work at n positions, on the CPU."""

    hidden: torch.Tensor
    """(n, d): the hidden states that it read."""
    outputs: torch.Tensor
    """(n, V): what it gave, in the model's own precision."""
    bias: torch.Tensor
    """(V,), and zero if it has none."""
    scale: float
    """What the model multiplies the outputs by, as Cohere and Granite do."""
    logits: torch.Tensor
    """(n, V): the model's logits, after any scale and soft cap."""


def watch_head(network: Network, ids: list[int], count: int) -> HeadCall:
    """Run the model on `ids`, and keep the head's work at the last `count` positions."""
    if (layer := network.model.get_output_embeddings()) is None:
        raise LmheadError(_NO_HEAD_LAYER)
    calls: list[tuple[torch.Tensor, torch.Tensor]] = []

    def keep(_: object, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        # Copied, since some models scale the output in place.
        calls.append((inputs[0].clone(), output.clone()))

    with layer.register_forward_hook(keep):
        logits = network.logits(torch.tensor([ids]), torch.arange(len(ids) - count, len(ids)))
    if len(calls) != 1 or any(one.ndim != 3 or len(one) != 1 for one in calls[0]):
        raise LmheadError(_NO_HEAD_LAYER)
    hidden, outputs = (one[0].cpu() for one in calls[0])
    stored = getattr(layer, "bias", None)
    bias = torch.zeros(outputs.shape[1]) if stored is None else stored.detach().cpu()
    return HeadCall(hidden, outputs, bias, _scale(network, layer, ids[0]), logits.cpu())


def _scale(network: Network, layer: torch.nn.Module, token: int) -> float:
    """Measure the scale of the logits, since each architecture has its own name for it.

    The head's output is replaced by 0 at one position, and by a small value at the next.
    """

    def probe(_: object, __: object, output: torch.Tensor) -> torch.Tensor:
        values = torch.zeros_like(output)
        values[:, -1] = _PROBE
        return values

    with layer.register_forward_hook(probe):
        at_zero, at_probe = network.logits(torch.tensor([[token, token]]), torch.arange(2))
    return float((at_probe - at_zero).median()) / _PROBE
