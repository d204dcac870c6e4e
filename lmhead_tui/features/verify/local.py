"""Answer prompts with a model that is loaded here, in batches that share the prefix's cache."""

import sys
from typing import Any

import torch
from transformers import PreTrainedModel

from lmhead_tui.analysis.repeats import Probabilities
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.batches import Batches
from lmhead_tui.features.verify.prompts import Ids, Prompt
from lmhead_tui.inference.loading import quietly

# Positions times parameters: about a second of a CPU, so that a run is quick to cancel.
_CPU_BATCH_WORK = 5e10
_CPU_POSITIONS = range(64, 513)
_GPU_POSITIONS = 2048


class LocalRunner:
    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._batches: dict[Prompt, Batches] = {}
        settings = model.config.get_text_config()
        self.context: int = getattr(settings, "max_position_embeddings", None) or sys.maxsize
        self._positions = _GPU_POSITIONS
        if model.device.type == "cpu":
            affordable = int(_CPU_BATCH_WORK / model.num_parameters())
            self._positions = min(max(affordable, _CPU_POSITIONS[0]), _CPU_POSITIONS[-1])
        with quietly(), torch.inference_mode():
            outputs = Batches(model, ()).whole(torch.zeros(1, 1, dtype=torch.long)).shape[-1]
        embedding: Any = model.get_input_embeddings()
        self.readable: int = min(outputs, len(embedding.weight))

    def ask(self, prompt: Prompt, ids: Ids) -> Probabilities:
        while True:
            try:
                with quietly(), torch.inference_mode():
                    return self._answer(prompt, ids)
            except torch.OutOfMemoryError as error:
                if self._positions <= len(prompt.suffix):
                    raise LmheadError(
                        "The GPU holds the model, but has no room left to run it. Free some of "
                        "its memory, or choose another --device."
                    ) from error
                self._positions //= 2

    def _answer(self, prompt: Prompt, ids: Ids) -> Probabilities:
        if prompt not in self._batches:
            self._batches[prompt] = Batches(self._model, prompt.prefix)
        suffixes = torch.from_numpy(prompt.suffixes(ids))
        probabilities = self._batches[prompt].run(suffixes, self._positions)
        asked = torch.from_numpy(ids[: len(probabilities)])
        return probabilities[torch.arange(len(asked)), asked].cpu().numpy()
