"""Bits per byte under a pruned vocabulary, without writing the pruned model."""

import math
import sys
from collections.abc import Sequence

import torch

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.verify.framing import read_framing
from lmhead_tui.inference.loading import load_model, quietly
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

_MOST_POSITIONS = 1024  # Bounds the logits' memory.


class Scorer:
    """The pruned model is the original with some logits left out, so the original stands in."""

    def __init__(
        self, origin: Origin, vocabulary: Vocabulary, device: str, progress: Progress
    ) -> None:
        self._model = load_model(origin, device, progress=progress)
        framing = read_framing(origin, vocabulary, progress)
        # A passage's first token has to be predicted from something.
        self._opening = list(framing.opening or framing.encode("\n") or [0])
        settings = self._model.config.get_text_config()
        context = getattr(settings, "max_position_embeddings", None) or sys.maxsize
        self._window = min(context, _MOST_POSITIONS) - len(self._opening)

    def bits(
        self, passages: Sequence[list[int]], numbering: Numbering, progress: Progress
    ) -> float:
        """What it takes to encode the passages, which are given in the new ids."""
        kept = torch.tensor(numbering.kept())
        nats = 0.0
        for done, ids in enumerate(passages):
            progress("Running the model", done, len(passages))
            # A token past the head's last row is one that the model cannot read.
            readable = torch.tensor([i for i in ids if i < len(kept)], dtype=torch.long)
            for window in readable.split(self._window) if len(readable) else ():
                nats += self._nats(window, kept)
        if not math.isfinite(nats):
            raise LmheadError("The model's logits are not finite. Try --device cpu.")
        return nats / math.log(2)

    @torch.inference_mode()
    def _nats(self, ids: torch.Tensor, kept: torch.Tensor) -> float:
        inputs = torch.cat([torch.tensor(self._opening), kept[ids[:-1]]])
        try:
            with quietly():
                output = self._model(inputs[None].to(self._model.device), use_cache=False)
            device = output.logits.device
            logits = output.logits[0, -len(ids) :].index_select(1, kept.to(device)).float()
            return float(torch.nn.functional.cross_entropy(logits, ids.to(device), reduction="sum"))
        except torch.OutOfMemoryError as error:
            raise LmheadError(
                "The GPU ran out of memory for the logits. Free some, or choose another --device."
            ) from error
