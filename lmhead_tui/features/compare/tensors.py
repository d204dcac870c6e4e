"""Set two models' tensors against each other, a block of rows at a time."""

from collections.abc import Iterator

import torch

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.model_source import ModelSource
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.features.compare.rows import ChosenRows
from lmhead_tui.progress import Progress

_FLOATS = ("F64", "F32", "F16", "BF16")
_VALUES_AT_ONCE = 1 << 20
# Older checkpoints store these constants beside the weights.
_CONSTANTS = ("masked_bias", "inv_freq", "position_ids")
_MASK_DIMENSIONS = 4


def relative_change(pair: Pair, a: ModelSource, b: ModelSource, progress: Progress) -> float:
    """Give ‖B - A‖ / ‖A‖ over all the weights but the head."""
    head_a, head_b = pair.a.analysis.head, pair.b.analysis.head
    both_tied = head_a.tied and head_b.tied
    in_a = _other_weights(a.tensors(progress), head_a.tensor, both_tied)
    in_b = _other_weights(b.tensors(progress), head_b.tensor, both_tied)
    # transformers loads a checkpoint with or without its outermost module's name, as in GPT-2's.
    in_a, in_b = _named_as(in_a, in_b), _named_as(in_b, in_a)
    if unmatched := sorted(in_a.keys() ^ in_b.keys()):
        raise LmheadError(f"Only one of the models has {unmatched[0]}.")
    changed = whole = 0.0
    for done, name in enumerate(in_a):
        progress("Comparing the other weights", done, len(in_a))
        for before, after in _blocks(*_paired_rows(pair, in_a[name], in_b[name], progress)):
            if in_a[name].dtype in _FLOATS and in_b[name].dtype in _FLOATS:
                changed += float((after.double() - before.double()).square().sum())
                whole += float(before.double().square().sum())
            elif not torch.equal(*(one.flatten().view(torch.uint8) for one in (before, after))):
                raise LmheadError(f"{name} differs, and is quantised.")
    change = (changed / whole) ** 0.5 if whole else changed and float("inf")
    if not change < float("inf"):
        raise LmheadError("Some of them are NaN or Inf, or A's are all zeros.")
    return change


def _other_weights(
    tensors: dict[str, StoredTensor], head: str, both_tied: bool
) -> dict[str, StoredTensor]:
    """Leave out the head and the constants. The embedding is the head if both models tie them."""
    heads = {head, *roles.head_names(tensors)}
    return {
        name: tensor
        for name, tensor in tensors.items()
        if not (both_tied if roles.is_embedding(name) else name in heads)
        and not name.endswith(_CONSTANTS)
        and not (name.endswith("bias") and len(tensor.shape) == _MASK_DIMENSIONS)
    }


def _named_as(
    own: dict[str, StoredTensor], other: dict[str, StoredTensor]
) -> dict[str, StoredTensor]:
    def name_in_other(name: str) -> str:
        shorter = name.partition(".")[2]
        return shorter if name not in other and shorter in other else name

    return {name_in_other(name): tensor for name, tensor in own.items()}


def _paired_rows(
    pair: Pair, a: StoredTensor, b: StoredTensor, progress: Progress
) -> tuple[Rows, Rows]:
    """Open both tensors. Those with a row for each token are paired by token, as the heads are."""
    if a.shape == (pair.a.rows, *b.shape[1:]) and b.shape[:1] == (pair.b.rows,):
        ids_a, ids_b = (torch.from_numpy(one.shared.ids) for one in (pair.a, pair.b))
        return ChosenRows(a.open(progress), ids_a), ChosenRows(b.open(progress), ids_b)
    if a.shape != b.shape:
        raise LmheadError(f"{a.name} has another shape in each model.")
    return a.open(progress), b.open(progress)


def _blocks(a: Rows, b: Rows) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    step = max(_VALUES_AT_ONCE // max(a.shape[1], 1), 1)
    for start in range(0, a.shape[0], step):
        yield a.read(start, start + step), b.read(start, start + step)
