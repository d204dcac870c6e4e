"""What transformers makes of a tokenizer's files, which is not always what tokenizer.json says.

Most of its tokenizer classes read only the vocabulary and the merges, and build the rest anew.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import Tokenizer
from transformers import AutoTokenizer, TokenizersBackend

from lmhead_tui.checkpoint.tokenizer.converted import GENERIC_CLASS
from lmhead_tui.checkpoint.writing.files import json_bytes
from lmhead_tui.features.repair.tokenizer.files import CONFIG, Files
from lmhead_tui.features.repair.tokenizer.retire import Settings
from lmhead_tui.inference.quiet import quietly

_PIPELINE = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_CLASS_DEFAULTS = ("model_input_names", "padding_side", "clean_up_tokenization_spaces")


def load(files: Files, model_config: Settings) -> Any:
    """Load the files in transformers. Return None unless that gives a tokenizers backend."""
    with TemporaryDirectory() as folder, quietly():
        for name, content in (files | {"config.json": json_bytes(model_config)}).items():
            if "/" not in name:
                Path(folder, name).write_bytes(content)
        try:
            loaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception:  # noqa: BLE001  A tokenizer class can raise anything.
            return None
    return loaded if isinstance(loaded, TokenizersBackend) else None


def ids_of(loaded: Any, texts: Sequence[str]) -> list[list[int]]:
    with quietly():
        return list(loaded(list(texts))["input_ids"])


def as_loaded(settings: Settings, loaded: Any, probes: Sequence[str]) -> Settings:
    """Return the settings with the loaded class's own steps, if it splits text differently."""
    plain = Tokenizer.from_str(json.dumps(settings | {"padding": None, "truncation": None}))
    if [one.ids for one in plain.encode_batch_fast(probes)] == ids_of(loaded, probes):
        return settings
    built = json.loads(loaded.backend_tokenizer.to_str())
    return settings | {key: built[key] for key in _PIPELINE}


def with_generic_class(files: Files, loaded: Any) -> Files:
    """Switch the files to the generic class, and write out the old class's defaults."""
    if type(loaded) is TokenizersBackend:
        return files
    defaults = {key: getattr(loaded, key) for key in _CLASS_DEFAULTS} | loaded.special_tokens_map
    config = defaults | json.loads(files.get(CONFIG, b"{}")) | {"tokenizer_class": GENERIC_CLASS}
    return files | {CONFIG: json_bytes(config)}


def follows_rule(loaded: Any, settings: Settings) -> bool:
    """Whether the pre-tokenizer's last rule, and the look-up of whole words, came through."""
    if loaded is None or not loaded.backend_tokenizer.model.ignore_merges:
        return False
    built = json.loads(loaded.backend_tokenizer.pre_tokenizer.__getstate__())
    return bool(
        built.get("pretokenizers", [])[-1:] == settings["pre_tokenizer"]["pretokenizers"][-1:]
    )
