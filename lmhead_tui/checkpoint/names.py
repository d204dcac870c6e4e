"""What the names of a checkpoint's files say about them."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

INDEX_SUFFIX = ".index.json"
TEMPLATES_FOLDER = "additional_chat_templates"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")

_SHARD = re.compile(r"-(\d+)-of-(\d+)(?=\.\w+$)")
_VOCABULARY = re.compile(
    r"tokenizer\.json|tekken[\w.-]*\.json|vocab\.(json|txt)|[^/]*\.(model(\.v\w+)?|tiktoken|spm)"
)
_TOKENIZER_PARTS = ("special_tokens_map.json", "added_tokens.json", "merges.txt", "bpe.codes")
_SETTINGS = re.compile(
    r"(\w+_)?config\.json|(params|lmhead_repair)\.json|chat_template\.(json|jinja)"
)


def is_vocabulary(name: str) -> bool:
    """Tell whether a file is named like a tokenizer's vocabulary, such as tokenizer.json."""
    return bool(_VOCABULARY.fullmatch(name))


def is_settings(name: str) -> bool:
    """Tell whether a file is named like a config, a template or a lesser part of a tokenizer."""
    return name in _TOKENIZER_PARTS or bool(_SETTINGS.fullmatch(name))


def is_tokenizer_part(name: str) -> bool:
    """Whether all of a file is about the tokens, as a tokenizer's config is not."""
    return name in _TOKENIZER_PARTS or is_vocabulary(name)


def is_companion(name: str) -> bool:
    """Whether a file is a config, an index or part of the tokenizer."""
    return is_vocabulary(name) or is_settings(name) or name.endswith(INDEX_SUFFIX)


def adapter_weights(names: Iterable[str]) -> str | None:
    """The file among these from which PEFT would load an adapter's weights."""
    present = set(names)
    return next((name for name in ADAPTER_WEIGHTS if name in present), None)


def suffix_of(name: str) -> str:
    """Return a file name's last suffix, in lower case."""
    return PurePosixPath(name).suffix.lower()


def set_of(name: str) -> str:
    """What the shards of one set of weights, and no other files, have in common."""
    return _SHARD.sub(r"-of-\2", name)


def unsharded(name: str) -> str:
    """The name that a shard's set would have as one file, and that its index is named after."""
    return _SHARD.sub("", name).replace(".safetensors.safetensors", ".safetensors")


def missing_shards(shards: Iterable[str]) -> int:
    """How many more files the names of one set's shards promise."""
    totals = [int(shard[2]) for name in shards if (shard := _SHARD.search(name))]
    return max(0, max(totals, default=0) - len(totals))
