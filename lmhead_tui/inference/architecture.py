"""What kind of model a checkpoint holds, judged from its config before any weights are fetched."""

from threading import Lock
from typing import Any

from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedConfig,
)

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.refusals import NotCausalError
from lmhead_tui.progress import Progress

_CAUSAL_ONLY = "Only a causal model, which continues text, can be run. Its head can be explored."
building = Lock()
"""A lock, since transformers changes torch's default dtype and initialisers as it builds."""


def read_config(source: Source, trust_remote_code: bool, progress: Progress) -> PreTrainedConfig:
    """Return the config of a model of any kind. It raises whatever transformers does."""
    for name in source.names:
        if name == "config.json" or (trust_remote_code and name.endswith(".py")):
            source.whole(name, progress)
    config: PreTrainedConfig = AutoConfig.from_pretrained(
        source.folder, trust_remote_code=trust_remote_code
    )
    return config


def causal_config(source: Source, trust_remote_code: bool, progress: Progress) -> PreTrainedConfig:
    """Return the model's config, and raise unless transformers can run it as a causal model."""
    settings = source.json("config.json", progress)
    if not (family := settings.get("model_type")):
        raise LmheadError(
            f"{source.label} has no config.json that names its architecture, so only its head can "
            "be read. To run the model, open the folder or Hub id that holds all of it."
        )
    has_code = "auto_map" in settings
    if family not in CONFIG_MAPPING and not (has_code and trust_remote_code):
        remedy = (
            "It comes as code with the model: read that code, then give --trust-remote-code."
            if has_code
            else "Upgrade transformers."
        )
        raise LmheadError(f"transformers lacks the architecture of {source.label}. {remedy}")
    config = read_config(source, trust_remote_code, progress)
    refuse_unless_causal(config, source.label, has_code and trust_remote_code)
    return config


def refuse_unless_causal(config: PreTrainedConfig, label: str, has_code: bool) -> None:
    """Raise for a model that does not continue text. One with its own code is trusted to."""
    family = config.model_type
    if config.is_encoder_decoder:
        raise NotCausalError(f"{label} is an encoder-decoder ({family}). {_CAUSAL_ONLY}")
    if _is_encoder(config):
        raise NotCausalError(f"{label} is an encoder ({family}). {_CAUSAL_ONLY}")
    if not has_code and not _is_known_causal(config):
        raise NotCausalError(f"{label} ({family}) is not a language model. {_CAUSAL_ONLY}")


def model_class(config: PreTrainedConfig) -> Any:
    """Return the Auto class that loads the model. One that reads images is run on text alone."""
    kind = type(config)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING and kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return AutoModelForImageTextToText
    return AutoModelForCausalLM


def _is_known_causal(config: PreTrainedConfig) -> bool:
    kind = type(config)
    return kind in MODEL_FOR_CAUSAL_LM_MAPPING or kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def _is_encoder(config: PreTrainedConfig) -> bool:
    settings = Config(config.to_dict())
    # transformers can run BERT's family as decoders, which their weights were never trained for.
    masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not settings.get("is_decoder")
    return (
        masked
        or any(name.endswith("ForMaskedLM") for name in config.architectures or ())
        or settings.get("use_bidirectional_attention") in (True, "all")
    )
