"""The few settings of a model's config that bear on its head."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config", "decoder")


@dataclass(frozen=True)
class Config:
    settings: Mapping[str, Any]

    def get(self, key: str) -> Any:
        """A setting of the language model, which a multimodal config keeps in a section."""
        for name in _TEXT_SECTIONS:
            section = self.settings.get(name)
            if isinstance(section, dict) and (value := Config(section).get(key)) is not None:
                return value
        return self.settings.get(key)

    @property
    def ties_head(self) -> bool | None:
        """None when the config does not say."""
        for key in ("tie_word_embeddings", "weight_tying", "tie_embeddings"):
            if (flag := self.get(key)) is not None:
                return str(flag).lower() not in ("false", "0")
        return None

    @property
    def model_type(self) -> str:
        return str(self.get("model_type") or "")

    @property
    def vocab_size(self) -> int | None:
        size = self.get("vocab_size")
        return size if isinstance(size, int) and size > 0 else None
