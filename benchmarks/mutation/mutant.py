"""A copy of a sound checkpoint to edit, which shares its unchanged files with the original."""

import json
import random
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

INDEX = "model.safetensors.index.json"
Tensors = dict[str, torch.Tensor]


def write_original(name: str, folder: Path) -> Path:
    """Save a Hub model in several shards, so that a mutant seldom has to rewrite much of it."""
    if not (folder / INDEX).exists():
        patterns = ["*.json", "*.txt", "*.jinja", "model.safetensors"]
        source = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"]))
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
        write_shards(folder, load_file(source / "model.safetensors"), 6)
    return folder


def write_shards(folder: Path, tensors: Mapping[str, torch.Tensor], count: int) -> None:
    """The largest tensors come first, in shards of about equal size."""
    share, held = sum(one.nbytes for one in tensors.values()) / count, 0
    groups: list[Tensors] = [{}]
    for name in sorted(tensors, key=lambda name: -tensors[name].nbytes):
        if held >= share:
            groups, held = [*groups, {}], 0
        groups[-1][name], held = tensors[name], held + tensors[name].nbytes
    files = {f"model-{n:05}-of-{len(groups):05}.safetensors": g for n, g in enumerate(groups, 1)}
    for file, group in files.items():
        save_file(group, folder / file, {"format": "pt"})
    where = {name: file for file, group in files.items() for name in group}
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": where}))


@dataclass(frozen=True)
class Mutant:
    folder: Path
    draw: random.Random
    others: list[Path]
    """The folders of the other originals, whose files may get mixed in."""

    def link_to(self, original: Path) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        for file in original.iterdir():
            (self.folder / file.name).symlink_to(file)

    def files(self, pattern: str = "*") -> list[str]:
        return sorted(file.name for file in self.folder.glob(pattern))

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        self.remove(name)  # Or it would be written through the link.
        (self.folder / name).write_bytes(content)

    def settings(self, name: str) -> dict[str, Any]:
        return json.loads(self.read(name)) if (self.folder / name).exists() else {}

    @contextmanager
    def editing(self, name: str) -> Iterator[dict[str, Any]]:
        yield (settings := self.settings(name))
        self.write(name, json.dumps(settings).encode())

    @property
    def weights(self) -> list[str]:
        """The names of the tensors, less the attention masks and other buffers of old releases."""
        buffers = (".attn.bias", ".attention.bias", "masked_bias", "inv_freq")
        return sorted(
            one for one in self.settings(INDEX)["weight_map"] if not one.endswith(buffers)
        )

    @property
    def token_matrices(self) -> list[str]:
        return [one for one in self.weights if "embed" in one or "wte" in one or "lm_head" in one]

    def tensor(self, name: str) -> torch.Tensor:
        return load_file(self.folder / self.settings(INDEX)["weight_map"][name])[name]

    def change(self, names: list[str], edit: Callable[[str, torch.Tensor], Tensors]) -> None:
        """Replace each of these tensors with those that `edit` makes of it."""
        with self.editing(INDEX) as index:
            where = index["weight_map"]
            for file in sorted({where[name] for name in names}):
                tensors = load_file(self.folder / file)
                for name in sorted(tensors.keys() & set(names)):
                    del where[name]
                    made = edit(name, tensors.pop(name).clone())
                    tensors |= {key: one.contiguous() for key, one in made.items()}
                    where |= dict.fromkeys(made, file)
                self.remove(file)
                save_file(tensors, self.folder / file, {"format": "pt"})

    def change_values(self, names: list[str], edit: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self.change(names, lambda name, one: {name: edit(one.float()).to(one.dtype)})

    def take_all_tensors(self) -> Tensors:
        """Return every tensor, and remove the shards and their index."""
        shards = self.files("*.safetensors")
        tensors = {k: one for file in shards for k, one in load_file(self.folder / file).items()}
        for file in (*shards, INDEX):
            self.remove(file)
        return tensors

    @property
    def template(self) -> str:
        return self.settings("tokenizer_config.json").get("chat_template", "")

    def set_template(self, template: str) -> None:
        with self.editing("tokenizer_config.json") as settings:
            settings["chat_template"] = template
