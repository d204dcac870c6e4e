"""Run the model on a prompt, and keep what went into its head and what came out."""

import torch

from lmhead_tui.checkpoint.head import Head
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.explain.result import HeadStates
from lmhead_tui.features.logits.forward import model_input, refuse_non_finite
from lmhead_tui.features.logits.windows import Window
from lmhead_tui.inference.local import LocalRunner

_CHECKED_ROWS = 256
_TOLERANCE = 0.05  # Of the logits' spread. Another matrix is off by about all of it.
_LEAST_GAIN = 1e-6


@full_precision()
def capture_states(runner: LocalRunner, window: Window, head: Head) -> HeadStates:
    """Give the states at each of the window's contexts. `head` is the analysed one."""
    call = runner.head_states(model_input(runner, window), window.contexts)
    refuse_non_finite(call.logits)
    if (call.outputs.shape[1], call.hidden.shape[1]) != head.rows.shape:
        raise _another_head(head)
    hidden, bias = call.hidden.double(), call.bias.double()
    if head.gain is not None:
        # The analysed rows hold the norm's gain, so the state must not hold it too.
        gain = head.gain.double()
        hidden = torch.where(gain.abs() > _LEAST_GAIN, hidden / gain, 0)
    _check_same_head(head, hidden[-1], bias, call.outputs[-1])
    return HeadStates(call.scale * hidden.numpy(), call.scale * bias.numpy(), call.logits.numpy())


def _check_same_head(
    head: Head, hidden: torch.Tensor, bias: torch.Tensor, outputs: torch.Tensor
) -> None:
    """Refuse a head that does not give the model's logits, since its parts would mean nothing."""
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
