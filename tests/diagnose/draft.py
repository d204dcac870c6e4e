"""A checkpoint's editable parts: its embedding, head, tokenizer and settings."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors.torch import save_file

from tests.diagnose.templates import FAMILIES

END = "<|endoftext|>"
_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)


@dataclass
class Draft:
    embedding: torch.Tensor
    head: torch.Tensor | None
    tokenizer: dict[str, Any]
    """A byte-level BPE that has END, as in tokenizer.json."""
    files: dict[str, Any] = field(default_factory=dict)
    """Each further file's text, or its JSON."""
    gguf: dict[str, Any] | None = None
    """Given, the draft is saved as GGUF. It holds tokenizer.ggml settings, by their last name."""

    def __post_init__(self) -> None:
        self.files = {"config.json": {}, "generation_config.json": {}, "tokenizer_config.json": {}}
        self.config["tie_word_embeddings"] = self.head is None
        self.stop_on(END)

    @property
    def config(self) -> dict[str, Any]:
        return self.files["config.json"]

    @property
    def generation(self) -> dict[str, Any]:
        return self.files["generation_config.json"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.files["tokenizer_config.json"]

    @property
    def matrices(self) -> list[torch.Tensor]:
        return [self.embedding] if self.head is None else [self.embedding, self.head]

    @property
    def ids(self) -> dict[str, int]:
        added = {one["content"]: one["id"] for one in self.tokenizer["added_tokens"]}
        return self.tokenizer["model"]["vocab"] | added

    def entry(self, text: str) -> dict[str, Any]:
        return next(one for one in self.tokenizer["added_tokens"] if one["content"] == text)

    def stop_on(self, *texts: str) -> None:
        ids = [self.ids[text] for text in texts]
        self.config["eos_token_id"] = ids[0]
        self.generation["eos_token_id"] = ids if ids[1:] else ids[0]
        self.settings["eos_token"] = texts[0]

    def add_tokens(self, texts: Sequence[str], special: bool = True) -> None:
        for token_id, text in enumerate(texts, max(self.ids.values()) + 1):
            entry = {"id": token_id, "content": text, "special": special, **_FLAGS}
            self.tokenizer["added_tokens"].append(entry)

    def add_rows(self, make: Callable[[torch.Tensor], torch.Tensor]) -> None:
        """`make` is given a matrix, and returns its new rows."""
        self.embedding = torch.cat([self.embedding, make(self.embedding)])
        self.head = None if self.head is None else torch.cat([self.head, make(self.head)])

    def add_trained(self, texts: Sequence[str], special: bool = True) -> None:
        """Each row is a blend of two ordinary tokens' rows, which stands in for a trained one."""
        first = torch.arange(len(texts)) * 2 + 300 + 2 * len(self.tokenizer["added_tokens"])
        self.add_tokens(texts, special)
        self.add_rows(lambda rows: 0.6 * rows[first] + 0.5 * rows[first + 101])

    def untie(self) -> torch.Tensor:
        self.head = self.embedding.clone() if self.head is None else self.head
        self.config["tie_word_embeddings"] = False
        return self.head

    def make_chat(self, name: str = "chatml") -> None:
        """A sound chat model of this family, with trained markers of its own."""
        family = FAMILIES[name]
        for text in set(family.markers) & set(self.ids):  # The model's own may be untrained.
            self.rename(text, f"<former {text.strip('<|>')}>")
        self.add_trained(family.markers)
        self.settings.update({"chat_template": family.template, "bos_token": family.bos})
        self.stop_on(*family.stops)

    def rename(self, old: str, new: str) -> None:
        self.entry(old)["content"] = new
        if old in (vocab := self.tokenizer["model"]["vocab"]):
            vocab[new] = vocab.pop(old)

    def as_gguf(self) -> dict[str, Any]:
        ids, added = self.ids, {one["id"] for one in self.tokenizer["added_tokens"]}
        merges = self.tokenizer["model"]["merges"]
        self.gguf = {
            "model": "gpt2",
            "pre": "gpt-2",
            "tokens": sorted(ids, key=ids.get),
            "token_type": [3 if one in added else 1 for one in range(len(ids))],
            "merges": [one if isinstance(one, str) else " ".join(one) for one in merges],
            "eos_token_id": self.config["eos_token_id"],
        }
        if bos := self.settings.get("bos_token"):
            self.gguf["bos_token_id"] = ids[bos]
        return self.gguf

    def save(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        if self.gguf:
            return self._save_gguf(folder / "model.gguf")
        names = ("model.embed_tokens.weight", "lm_head.weight")
        tensors = {name: one.bfloat16() for name, one in zip(names, self.matrices, strict=False)}
        save_file(tensors, folder / "model.safetensors")
        for name, content in {**self.files, "tokenizer.json": self.tokenizer}.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / name).write_text(text, "utf-8")
        return folder

    def _save_gguf(self, path: Path) -> Path:
        writer, settings = gguf.GGUFWriter(path, "llama"), dict(self.gguf)
        kind = gguf.GGMLQuantizationType[settings.pop("dtype", "F16")]
        for key, value in settings.items():
            writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
        if template := self.settings.get("chat_template"):
            writer.add_chat_template(template)
        for name, rows in zip(("token_embd.weight", "output.weight"), self.matrices, strict=False):
            writer.add_tensor(name, gguf.quantize(rows.numpy(), kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path
