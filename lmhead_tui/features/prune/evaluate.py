"""Bits per byte under a pruned vocabulary, without writing the pruned model."""

import math
from collections.abc import Sequence

import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.inference.local import LocalRunner, within_memory
from lmhead_tui.progress import Progress

_MOST_POSITIONS = 1024  # Bounds the logits' memory.


@within_memory()
def pruned_bits(
    runner: LocalRunner, passages: Sequence[list[int]], numbering: Numbering, progress: Progress
) -> float:
    """Give the bits that it takes to encode the passages, which are in the new ids.

    The pruned model is the original with some logits left out, so the original stands in for it.
    """
    kept, start = torch.tensor(numbering.kept()), runner.text_start
    size = min(runner.context, _MOST_POSITIONS) - len(start)
    # A token past the head's last row is one that the model cannot read.
    readable = ([token for token in ids if token < len(kept)] for ids in passages)
    windows = [ids[at : at + size] for ids in readable for at in range(0, len(ids), size)]
    sequences = [start + kept[window[:-1]].tolist() for window in windows]
    nats = 0.0
    for at, logits in runner.logits(sequences, list(map(len, windows)), progress):
        left = logits.index_select(1, kept.to(logits.device))
        targets = torch.tensor(windows[at], device=logits.device)
        nats += float(torch.nn.functional.cross_entropy(left, targets, reduction="sum"))
    if not math.isfinite(nats):
        raise LmheadError("The model's logits are not finite. Try --device cpu.")
    return nats / math.log(2)
