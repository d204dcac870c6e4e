"""Any of transformers' architectures, shrunk until it can be built and saved in a moment."""

from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch
from transformers import PreTrainedConfig
from transformers.models.auto import modeling_auto

_TASKS = (
    "CAUSAL_LM",
    "MASKED_LM",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "IMAGE_TEXT_TO_TEXT",
)
_MAX_PARAMETERS = 40_000_000
# The models are never run, so the sizes need only let them be built.
_SIZES = {
    name: size
    for size, names in {
        64: "hidden_size d_model n_embd n_embed dim embed_dim emb_dim hidden_dim embedding_size "
        "word_embed_proj_dim lru_width attention_hidden_size embedding_dim",
        48: "intermediate_size ffn_dim d_ff d_inner n_inner encoder_ffn_dim decoder_ffn_dim "
        "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size dff "
        "ffn_hidden_size intermediate_size_mlp expert_ffn_hidden_size dense_intermediate_size "
        "q_lora_rank kv_lora_rank out_hidden_size projection_dim decoder_hidden_size",
        16: "head_dim d_kv d_head kv_channels",
        4: "num_attention_heads num_key_value_heads n_head n_heads num_heads attention_heads "
        "encoder_attention_heads decoder_attention_heads num_experts num_local_experts "
        "n_routed_experts moe_num_experts",
        2: "num_experts_per_tok",
        300: "vocab_size vocab_size_per_layer_input entity_vocab_size unpadded_vocab_size",
        128: "max_position_embeddings n_positions",
    }.items()
    for name in names.split()
}
_LAYER_COUNTS = (
    "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers depth "
    "num_decoder_layers num_encoder_layers"
)
_UNSET_BY_DEFAULT = ("head_dim", "num_key_value_heads", "vocab_size", "n_routed_experts")


def architectures():
    """The class name of each model that predicts tokens."""
    mappings = (getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in _TASKS)
    listed = (names for mapping in mappings for names in mapping.values())
    return sorted({names if isinstance(names, str) else names[0] for names in listed})


def save_tiny(model_class, tied, folder):
    """A model with random weights, or None if no shrunk form of its default config builds."""
    # Some configs describe each layer in ways that cannot be cut short.
    for sizes in (_SIZES | dict.fromkeys(_LAYER_COUNTS.split(), 2), _SIZES):
        with suppress(Exception), patch.object(PreTrainedConfig, "save_pretrained", _save_config):
            model = _build(model_class, tied, sizes)
            model.save_pretrained(folder)
            return model
    return None


def _save_config(config, folder, **_):
    """Without the check that the sizes fit each other."""
    config.to_json_file(Path(folder, "config.json"))


def _build(model_class, tied, sizes):
    config = model_class.config_class()
    _shrink(config, tied, sizes)
    with torch.device("meta"):
        if (count := model_class(config).num_parameters()) > _MAX_PARAMETERS:
            raise ValueError(f"it still has {count:,} parameters")
    model = model_class(config)
    for parameter in model.parameters():  # Some heads start as zeros, which any zeros would match.
        if parameter.ndim == 2 and parameter.is_floating_point():
            parameter.data.normal_()
    return model


def _shrink(config, tied, sizes):
    settings = vars(config)
    for name, value in list(settings.items()):
        if isinstance(value, PreTrainedConfig):
            _shrink(value, tied, sizes)
        elif name in sizes and isinstance(value, int):
            settings[name] = min(value, sizes[name])
        elif name in _UNSET_BY_DEFAULT and value is None:
            settings[name] = sizes[name]
        elif name == "pad_token_id" and value is not None:
            settings[name] = 0
        elif name == "tie_word_embeddings":
            settings[name] = tied
        elif name.endswith("layer_types") and value and "num_layers" in sizes:
            settings[name] = value[:2]
