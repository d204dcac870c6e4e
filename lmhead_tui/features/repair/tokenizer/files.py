"""Bring every file of a tokenizer into line, so that none of them brings a retired token back."""

import json
from collections.abc import Mapping

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Tokenizer

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.repair_record import placeholder
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.writing.files import all_files, json_bytes
from lmhead_tui.checkpoint.writing.tokenizer import SAVED_PATHS
from lmhead_tui.features.repair.tokenizer.retire import Retirement, Settings
from lmhead_tui.progress import Progress

Files = dict[str, bytes]
CONFIG = "tokenizer_config.json"
_OTHER_FILES = (CONFIG, "special_tokens_map.json", "added_tokens.json", "merges.txt", "bpe.codes")
_TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")


def is_tokenizer_file(name: str) -> bool:
    """Say whether a file is part of the tokenizer, or is a chat template."""
    is_template = name.startswith(("chat_template.", "additional_chat_templates/"))
    return is_template or name in _OTHER_FILES or names.is_vocabulary(name)


def read_files(source: Source, progress: Progress) -> Files:
    """Read every file of the tokenizer, with its chat templates."""
    held = filter(is_tokenizer_file, all_files(source))
    return {name: source.whole(name, progress).read_bytes() for name in held}


def rewritten(old: Files, retirement: Retirement) -> Files:
    """Give the files after the retirement. One in a form that cannot be rewritten is dropped."""
    settings = retirement.settings
    renames = {piece: placeholder(token_id) for token_id, piece in retirement.retired.items()}
    new = {"tokenizer.json": Tokenizer.from_str(json.dumps(settings)).to_str(pretty=True).encode()}
    for name, content in old.items():
        if name in (CONFIG, "special_tokens_map.json"):
            new[name] = json_bytes(_config(json.loads(content), settings, renames))
        elif name in new:
            continue
        elif not renames or name.startswith(("chat_template.", "additional_chat_templates/")):
            new[name] = content
        elif (changed := _vocabulary_file(name, content, settings, renames)) is not None:
            new[name] = changed
    return new


def _config(config: Settings, settings: Settings, renames: Mapping[str, str]) -> Settings:
    def renamed(token: object) -> object:
        if isinstance(token, dict) and "content" in token:
            return token | {"content": renamed(token["content"])}
        return renames.get(token, token) if isinstance(token, str) else token

    config = {key: value for key, value in config.items() if key not in SAVED_PATHS}
    for key in _TOKEN_LISTS:
        if isinstance(config.get(key), list):
            config[key] = list(map(renamed, config[key]))
    if isinstance(listed := config.get("added_tokens_decoder"), dict):
        config["added_tokens_decoder"] = listed | {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in settings["added_tokens"]
        }
    return config


def _vocabulary_file(
    name: str, content: bytes, settings: Settings, renames: Mapping[str, str]
) -> bytes | None:
    model = settings["model"]
    try:
        if name in ("vocab.json", "added_tokens.json"):
            return json_bytes({renames.get(k, k): v for k, v in json.loads(content).items()})
        if name == "merges.txt" and model["type"] == "BPE":
            return "\n".join(["#version: 0.2", *map(" ".join, model["merges"]), ""]).encode()
        if ".model" in name:
            return _sentencepiece(content, renames)
    except (ValueError, AttributeError, DecodeError):
        pass  # It is not what its name says, as Llama 3's tokenizer.model is a tiktoken file.
    return None


def _sentencepiece(content: bytes, renames: Mapping[str, str]) -> bytes | None:
    """Rename the retired pieces, since llama.cpp would still use one that is only marked unused."""
    model = proto.ModelProto.FromString(content)  # type: ignore[attr-defined]
    for piece in model.pieces:
        if piece.piece in renames:
            piece.piece, piece.type = renames[piece.piece], piece.UNUSED
    return bytes(model.SerializeToString()) if model.pieces else None
