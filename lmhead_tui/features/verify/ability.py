"""Whether tokens can be verified on a model, judged without torch or transformers."""

from contextlib import suppress

from safetensors import SafetensorError, safe_open

from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent

# Models that also read images are named like encoder-decoders, which their configs tell apart.
_CAUSAL_CLASSES = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_MOST_TENSORS_WITHOUT_LAYERS = 5
"""The head, the embedding, the final norm and their biases."""


def can_verify(model: AuditState) -> bool:
    """Whether to offer `verify` with no --endpoint: these are all the files of a causal model.

    It does not tell whether the model fits in memory, or is trained well enough for the task.
    """
    if model.has_weights:
        with suppress(LmheadError, OSError, SafetensorError):
            source = model.origin.source.files
            config = Config(source.json("config.json", silent))
            return _is_causal(config) and _is_whole(source, find_shards(source, silent))
    return False


def _is_causal(config: Config) -> bool:
    classes = config.settings.get("architectures")
    return (
        bool(config.model_type)
        and isinstance(classes, list)
        and any(str(name).endswith(_CAUSAL_CLASSES) for name in classes)
        and not config.get("is_encoder_decoder")
        and config.get("use_bidirectional_attention") not in (True, "all")
    )


def _is_whole(source: Source, shards: Shards) -> bool:
    """Whether transformers would find the model's layers in these files."""
    file = shards.index_file or shards.files[0]
    if shards.format != "safetensors" and not file.startswith("pytorch_model.bin"):
        return False
    if file.startswith("consolidated"):
        return False
    if shards.index:
        return set(shards.index.values()) <= set(source.names)
    if shards.format != "safetensors" or not source.is_here(file):
        return True
    with safe_open(source.folder / file, "numpy") as weights:
        return len(shards.files) == 1 and len(weights.keys()) > _MOST_TENSORS_WITHOUT_LAYERS
