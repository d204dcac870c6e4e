"""Which rows of a model's head and embedding training can change."""

from collections.abc import Collection
from typing import Any


def frozen_among(ids: Collection[int], written: Collection[int], model: Any) -> list[int]:
    """Return the tokens that cannot learn.

    One that the model must write needs its row in the head. One that it only reads needs its row
    in the embedding.
    """
    head, embedding = model.get_output_embeddings(), model.get_input_embeddings()
    return [one for one in ids if not _trains(head if one in written else embedding, one)]


def _trains(layer: Any, token_id: int) -> bool:
    """PEFT's trainable_token_indices trains the listed rows. Any other weight trains them all."""
    weights = [name for name, one in layer.named_parameters() if one.requires_grad]
    if any("trainable_tokens_delta" not in name and name != "bias" for name in weights):
        return True
    listings = (getattr(one, "token_indices", {}) for one in layer.modules())
    return bool(weights) and any(token_id in ids for one in listings for ids in one.values())


def is_sharded(model: Any) -> bool:
    """Say whether this process holds only a part of the weights, as with FSDP or ZeRO-3."""
    return any(
        hasattr(one, "device_mesh") or hasattr(one, "ds_id") or hasattr(one, "_fsdp_flattened")
        for one in model.parameters()
    )
