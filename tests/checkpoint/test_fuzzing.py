"""Whatever a file holds, the reader gives rows and tokens or an LmheadError."""

import json
import random
import zipfile
from contextlib import suppress

import pytest
import torch

from lmhead_tui.checkpoint.ollama import pulled_model
from lmhead_tui.checkpoint.source import LocalSource
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from tests.checkpoint.making import (
    EMBEDDING,
    HEAD,
    head_of,
    save,
    save_gguf,
    tokenizer_of,
    values,
    write_json,
)
from tests.checkpoint.test_tokenizer_alone import RANKS
from tests.checkpoint.test_tokenizers import tekken_of
from tests.tiny import byte_level_tokenizer

ROUNDS = 250
ODD_VALUES = [None, True, -1, 0, 1, 1 << 70, 0.5, "", "x", "\ud800", [], [0], [[]], {}, {"a": 1}]


def mutated_bytes(data, span, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        data[chance.randrange(span)] = chance.choice(
            [0, 1, 8, 9, 255, *b'09-",', chance.randrange(256)]
        )
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data


def mutated_json(value, chance):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    value = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated_json(value[key], chance)
    return value


def read_head(model):
    head = head_of(model)
    assert values(head).shape == head.rows.shape
    head.fingerprint()
    head.open_embedding(silent)


def read_tokens(model):
    assert len(tokenizer_of(model).vocabulary(8)[0]) == 8


def survives(read, model, damage):
    """Damage must be harmless at times and refused at times, or it tests nothing."""
    chance, opened = random.Random(0), 0
    for _ in range(ROUNDS):
        damage(chance)
        with suppress(LmheadError):
            read(model)
            opened += 1
    assert 0 < opened < ROUNDS


def test_safetensors_bytes(tmp_path):
    path = save(tmp_path, {"lm_head.weight": HEAD, "wte.weight": EMBEDDING}) / "model.safetensors"
    data = path.read_bytes()
    survives(read_head, path, lambda chance: path.write_bytes(mutated_bytes(data, 170, chance)))


def test_safetensors_fields(tmp_path):
    header = {
        "lm_head.weight": {"dtype": "F8_E4M3", "shape": [8, 4], "data_offsets": [0, 32]},
        "lm_head.weight_scale": {"dtype": "F32", "shape": [8, 1], "data_offsets": [32, 64]},
        "__metadata__": {"format": "pt"},
    }

    def damage(chance):
        text = json.dumps(mutated_json(header, chance)).encode()
        data = len(text).to_bytes(8, "little") + text + bytes(64)
        (tmp_path / "model.safetensors").write_bytes(data)

    survives(read_head, tmp_path, damage)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickle_bytes(tmp_path, zipped):
    path = tmp_path / "pytorch_model.bin"
    torch.save({"lm_head.weight": HEAD}, path, _use_new_zipfile_serialization=zipped)
    data = path.read_bytes()
    survives(read_head, path, lambda chance: path.write_bytes(mutated_bytes(data, 400, chance)))


def test_pickle_bytes_read_by_ranges(tmp_path, monkeypatch):
    monkeypatch.setattr(LocalSource, "is_here", lambda source, name: False)
    monkeypatch.setattr(zipfile.ZipExtFile, "_update_crc", lambda file, data: None)
    path = tmp_path / "pytorch_model.bin"
    torch.save({"lm_head.weight": HEAD[:4, :2].clone()}, path)
    data = path.read_bytes()
    survives(
        read_head, path, lambda chance: path.write_bytes(mutated_bytes(data, len(data), chance))
    )


@pytest.mark.parametrize(
    ("read", "model"), [(read_head, "gpt2"), (read_tokens, "gpt2"), (read_tokens, "llama")]
)
def test_gguf_bytes(tmp_path, read, model):
    settings = {
        "model": model,
        "pre": "qwen2",
        "tokens": ["a", "b", "ab", "<s>", "<0x0A>"],
        "token_type": [1, 1, 1, 3, 6],
        "scores": [0.0] * 5,
        "merges": ["a b"],
    }
    settings = {f"tokenizer.ggml.{key}": value for key, value in settings.items()}
    tensors = {"token_embd.weight": EMBEDDING, "output.weight": HEAD}
    path = save_gguf(tmp_path / "model.gguf", tensors, "Q8_0", settings)
    data = path.read_bytes()
    survives(read, path, lambda chance: path.write_bytes(mutated_bytes(data, 560, chance)))


def read_alone(path):
    tokenizer_of(path).vocabulary(None)


def test_tiktoken_bytes(tmp_path):
    path, data = tmp_path / "ranks.tiktoken", RANKS[-60:].partition(b"\n")[2]
    survives(
        read_alone, path, lambda chance: path.write_bytes(mutated_bytes(data, len(data), chance))
    )


def test_tekken_fields(tmp_path):
    path, tekken = tmp_path / "tekken.json", tekken_of(["<unk>", "<s>"])
    survives(read_alone, path, lambda chance: write_json(path, mutated_json(tekken, chance)))


def test_ollama_manifest_fields(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    path = tmp_path / "manifests/registry.ollama.ai/library/smol/latest"
    path.parent.mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{'a' * 64}"}
    manifest = {"schemaVersion": 2, "layers": [layer]}
    survives(pulled_model, "smol", lambda chance: write_json(path, mutated_json(manifest, chance)))


SETTINGS = {
    "config.json": {
        "vocab_size": 100,
        "model_type": "t5",
        "text_config": {"tie_word_embeddings": True, "logit_scale": 2},
        "quantization_config": {"weight_block_size": [50, 32], "group_size": 4},
    },
    "model.safetensors.index.json": {"weight_map": {"output.weight": "part.safetensors"}},
    "tokenizer_config.json": {
        "added_tokens_decoder": {"258": {"content": "<a>", "special": True, "lstrip": False}},
        "eos_token": {"content": "<a>"},
        "extra_special_tokens": ["a", "<b>"],
    },
    "tokenizer.json": json.loads(byte_level_tokenizer(["ab"]).to_str()),
}


@pytest.mark.parametrize("file", SETTINGS)
def test_settings(tmp_path, file):
    tensors = {"output.weight": HEAD.to(torch.float8_e4m3fn), "output.scale": torch.ones(2, 1)}
    save(tmp_path, tensors, "part.safetensors")
    for name, content in SETTINGS.items():
        write_json(tmp_path / name, content)
    survives(
        read_tokens if file.startswith("tokenizer") else read_head,
        tmp_path,
        lambda chance: write_json(tmp_path / file, mutated_json(SETTINGS[file], chance)),
    )
