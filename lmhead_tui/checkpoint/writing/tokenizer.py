"""A tokenizer as the settings that a changed copy of it starts from."""

import json
from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer

SAVED_PATHS = ("tokenizer_file", "vocab_file", "merges_file", "fast_tokenizer_files")
"""Keys of a tokenizer's config that would lead transformers back to the old vocabulary."""


def full_settings(encoder: Tokenizer, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the encoder's settings, with the padding and so on of the `stored` tokenizer.json."""
    settings: dict[str, Any] = json.loads(encoder.to_str())
    settings |= {key: stored.get(key) for key in ("padding", "truncation")}
    if "dropout" in settings["model"]:
        settings["model"]["dropout"] = stored.get("model", {}).get("dropout")
    return settings
