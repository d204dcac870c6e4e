"""Put an adapter on a loaded model, with PEFT, and merge it in."""

from typing import Any

import torch
from peft import PeftConfig, PeftModel
from transformers import PreTrainedModel

from lmhead_tui.checkpoint.adapter.applying import Adapted
from lmhead_tui.checkpoint.adapter.fit import MisfitError
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.wording import counted


def resize(model: PreTrainedModel, adapted: Adapted) -> None:
    """Give the base as many rows as the adapter has. New ones start at the mean row."""
    if adapted.rows == adapted.base_rows:
        return
    model.resize_token_embeddings(adapted.rows, mean_resizing=False)
    layer: Any
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        rows = layer.weight.data
        rows[adapted.base_rows :] = rows[: adapted.base_rows].mean(0)


def with_adapter(model: Any, adapted: Adapted, base: Source, folder: Source) -> PreTrainedModel:
    """Return a model that computes what PEFT's would. Unless quantised, it has no PEFT layers."""
    head, embedding = model.get_output_embeddings(), model.get_input_embeddings()
    config = PeftConfig.from_pretrained(str(folder.folder))
    wrapped: Any = PeftModel(model, config)
    try:
        report = wrapped.load_adapter(str(folder.folder), "default", torch_device="cpu")
    except KeyError as error:
        raise MisfitError(folder.label, base.label, f"it lacks {error.args[0]}") from error
    if missing := report.missing_keys:
        cause = f"it lacks {counted(len(missing), 'tensor')}, such as {_short(missing[0])}"
        raise MisfitError(folder.label, base.label, cause)
    # PEFT saves spare copies of a resized module, which it does not load again.
    if unused := [name for name in report.unexpected_keys if "lora_" in name]:
        cause = f"PEFT finds no place for {len(unused):,} of its tensors, such as "
        raise MisfitError(folder.label, base.label, cause + _short(unused[0]))
    if getattr(model, "is_quantized", False):
        return wrapped.get_base_model()  # Merging would round the adapter's terms away.

    # Merged into a shared matrix, a change to the head would also change the embedding.
    if head.weight is embedding.weight:
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
    merged = wrapped.merge_and_unload()
    if adapted.tied:
        merged.get_output_embeddings().weight = merged.get_input_embeddings().weight
    for section in (merged.config, merged.config.get_text_config()):
        section.tie_word_embeddings = adapted.tied
    return merged


def _short(name: str) -> str:
    return name.removeprefix("base_model.model.").replace(".default", "")
