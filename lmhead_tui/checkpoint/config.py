"""The few settings of a model's config that bear on its head."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config", "decoder")
TIE_KEYS = ("tie_word_embeddings", "weight_tying", "tie_embeddings")
# In these families, a tie in `text_config` overrules the top level.
_TIED_BY_SECTION = (
    *("fast_vlm", "glm4v", "glm4v_moe", "glm_ocr", "hunyuan_vl", "llava", "llava_next_video"),
    *("llava_onevision", "minimax_m3_vl", "paddleocr_vl", "qwen2_5_vl", "qwen2_vl"),
    *("shieldgemma2", "vibevoice", "video_llama_3"),
)
LOGIT_SCALES = (
    "logit_scale",
    "logits_scaling",
    "lm_head_multiplier",
    "output_multiplier_scale",
    "output_multiplier",
    "logits_mup_width_multiplier",
    "mup_width_multiplier",
    "mup_output_alpha",
    "dim_model_base",
    "scale_logits",
    "scale_decoder_outputs",
)
LOGIT_CAPS = ("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap", "softcap")
_HEAD_KEYS = (
    *("model_type", "tokenizer_class", "vocab_size", "quantization_config", "norm_head"),
    *LOGIT_SCALES,
    *LOGIT_CAPS,
)


@dataclass(frozen=True)
class Config:
    settings: Mapping[str, Any]

    def get(self, key: str) -> Any:
        """A setting of the language model, which a multimodal config keeps in a section."""
        return next(self._stated(key), None)

    def about_head(self) -> "Config":
        """Return only the settings that bear on the head. The cached analysis is keyed by them."""
        settings = {key: self.get(key) for key in _HEAD_KEYS}
        return Config(settings | {"tie_word_embeddings": self.ties_head})

    def _stated(self, key: str) -> Iterator[Any]:
        """Each value that is given, the innermost first."""
        for name in _TEXT_SECTIONS:
            if isinstance(section := self.settings.get(name), dict):
                yield from Config(section)._stated(key)
        if self.settings.get(key) is not None:
            yield self.settings[key]

    @property
    def ties_head(self) -> bool | None:
        """Whether the head is tied, or None if the config does not say.

        Where a multimodal config says both, transformers goes by the top level in most families.
        """
        own = [self.settings[key] for key in TIE_KEYS if self.settings.get(key) is not None]
        if not own or self.settings.get("model_type") in _TIED_BY_SECTION:
            own = [flag for key in TIE_KEYS for flag in self._stated(key)]
        return any(str(flag).lower() not in ("false", "0") for flag in own) if own else None

    @property
    def model_type(self) -> str:
        """The language model's family, such as "llama", or an empty string."""
        return str(self.get("model_type") or "")

    @property
    def vocab_size(self) -> int | None:
        """The stated number of tokens, or None if it is missing or not a positive integer."""
        size = self.get("vocab_size")
        return size if isinstance(size, int) and size > 0 else None


def untied(config: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a config that does not tie the head to the embedding."""

    def clear(section: dict[str, Any]) -> None:
        for key, value in section.items():
            if key in TIE_KEYS:
                section[key] = False
            elif isinstance(value, dict):
                clear(value)

    config = copy.deepcopy(config)
    clear(config)
    for section in filter(None, (config, config.get("text_config"))):
        section["tie_word_embeddings"] = False
    return config
