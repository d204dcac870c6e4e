"""Small checkpoints in each format, and the shortest way to read them back."""

import json
import os

import gguf
import torch
from safetensors.torch import save_file

from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.head import open_head
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.tokenizer.loading import load_tokenizer


def matrix(seed, rows=100, columns=32):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed))


HEAD, EMBEDDING, OTHER = matrix(1), matrix(2), matrix(3)


class MakesAFolder:
    """When it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def save(folder, tensors, file="model.safetensors", **config):
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / file)
    if config:
        write_json(folder / "config.json", config)
    return folder


def write_json(path, content):
    path.write_text(json.dumps(content))


def save_shards(folder, *shards, **config):
    files = [f"model-{n + 1:05}-of-{len(shards):05}.safetensors" for n in range(len(shards))]
    for file, tensors in zip(files, shards, strict=True):
        save(folder, tensors, file, **config)
    index = {name: file for file, tensors in zip(files, shards, strict=True) for name in tensors}
    write_json(folder / "model.safetensors.index.json", {"weight_map": index})
    return [folder / file for file in files]


def save_gguf(path, tensors, dtype="F32", settings=None, **split):
    """`settings` are metadata. Only matrices are quantised."""
    writer = gguf.GGUFWriter(path, "llama", **split)
    for key, value in (settings or {}).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in tensors.items():
        kind = gguf.GGMLQuantizationType[dtype if tensor.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(tensor.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def head_of(model, **options):
    return open_head(locate(str(model)), ReadOptions(**options))


def tokenizer_of(model, **options):
    return load_tokenizer(locate(str(model)), ReadOptions(**options))


def values(head):
    return head.rows.read(0, head.rows.shape[0])


def holds(head, expected):
    return torch.equal(values(head), expected)


def noted(head, text):
    return any(text in note for note in head.facts.notes)


def listing(tokenizer, rows):
    """Each row's bytes and kind."""
    vocabulary, _ = tokenizer.vocabulary(rows)
    return [(vocabulary.bytes_of(i), vocabulary.kind_of(i)) for i in range(rows)]
