"""Run the model on a prompt, and keep what went into its head and what came out."""

from collections.abc import Callable
from threading import get_ident
from typing import Any

import numpy as np
import torch

from lmhead_tui.checkpoint.head import Head
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.explain.result import HeadStates
from lmhead_tui.features.logits.forward import Forward, refuse_non_finite, within_memory
from lmhead_tui.features.logits.windows import Window

_PROBE = 1 / 128  # Exact in half precision, and far below any soft cap.
_CHECKED_ROWS = 256
_TOLERANCE = 0.05  # Of the logits' spread. Another matrix is off by about all of it.
_LEAST_GAIN = 1e-6
_NO_HEAD_LAYER = (
    "This model does not compute its logits with one linear layer that lmhead can watch, so they "
    "cannot be split. `lmhead logits --prompt` still shows its predictions."
)


@full_precision()
def capture_states(forward: Forward, window: Window, head: Head) -> HeadStates:
    """At each of the window's contexts. `head` is the analysed one."""
    calls: list[tuple[torch.Tensor, torch.Tensor]] = []

    def keep(_: object, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        # Copied, since some models scale the output in place.
        calls.append((inputs[0].clone(), output.clone()))

    logits = _run_with_hook(forward, window, keep)
    refuse_non_finite(logits)
    if len(calls) != 1 or any(one.ndim != 3 or len(one) != 1 for one in calls[0]):
        raise LmheadError(_NO_HEAD_LAYER)
    hidden, outputs = (one[0, -window.contexts :].cpu() for one in calls[0])
    stored_bias = getattr(forward.network.get_output_embeddings(), "bias", None)
    bias = torch.zeros(outputs.shape[1]) if stored_bias is None else stored_bias.detach().cpu()
    if (outputs.shape[1], hidden.shape[1]) != head.rows.shape:
        raise _another_head(head)
    hidden, bias = hidden.double(), bias.double()
    if head.gain is not None:
        # The analysed rows hold the norm's gain, so the state must not hold it too.
        gain = head.gain.double()
        hidden = torch.where(gain.abs() > _LEAST_GAIN, hidden / gain, 0)
    _check_same_head(head, hidden[-1], bias, outputs[-1])
    scale = _logit_scale(forward, window)
    return HeadStates(scale * hidden.numpy(), scale * bias.numpy(), logits.cpu().numpy())


def _run_with_hook(forward: Forward, window: Window, hook: Callable[..., Any]) -> torch.Tensor:
    if (layer := forward.network.get_output_embeddings()) is None:
        raise LmheadError(_NO_HEAD_LAYER)
    thread = get_ident()

    def on_this_thread(*arguments: object) -> Any:
        """A loaded model is shared, and another job may be running it."""
        return hook(*arguments) if get_ident() == thread else None

    with layer.register_forward_hook(on_this_thread), within_memory():
        return forward.logits([window])


def _logit_scale(forward: Forward, window: Window) -> float:
    """What the model multiplies its head's output by, as Cohere and Granite do.

    Each architecture has its own name for that setting. So it is measured, by putting 0 and then
    a small value in place of the head's output.
    """

    def probe(_: object, __: object, output: torch.Tensor) -> torch.Tensor:
        values = torch.zeros_like(output)
        values[:, -1] = _PROBE
        return values

    two_tokens = np.repeat(window.tokens[:1], 3, axis=0)
    at_zero, at_probe = _run_with_hook(forward, Window(0, two_tokens, 2), probe)
    return float((at_probe - at_zero).median()) / _PROBE


def _check_same_head(
    head: Head, hidden: torch.Tensor, bias: torch.Tensor, outputs: torch.Tensor
) -> None:
    """With another matrix the parts would mean nothing, and the rest would hide that."""
    ids = torch.linspace(0, len(outputs) - 1, _CHECKED_ROWS).long().unique()
    real = outputs[ids].double()
    errors = head.rows.take(ids).double() @ hidden + bias[ids] - real
    rounding = 4 * torch.finfo(outputs.dtype).eps * real.abs().max()
    if errors.square().mean().sqrt() > _TOLERANCE * (real - bias[ids]).std() + rounding:
        raise _another_head(head)


def _another_head(head: Head) -> LmheadError:
    return LmheadError(
        f"The model's logits do not come from the analysed tensor, {head.facts.tensor}, so they "
        "cannot be split by it. If you gave --tensor or --fold-norm, leave it out."
    )
