"""A GGUF file's tokens, and how llama.cpp and Ollama read its stops."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

PREFIX = "tokenizer.ggml."
_NORMAL_TYPE = 1
# llama.cpp starts a text with BOS for these pre-tokenizers, unless the file says otherwise.
_ADD_BOS = (
    *("llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"),
    *("tekken", "chameleon"),
)
# llama.cpp stops on a token with one of these names, whatever the file says (llama-vocab.cpp).
_STOP_NAMES = (
    *("<|eot_id|>", "<|eot|>", "<|eom_id|>", "<|im_end|>", "<|ifm|im_end|>", "<|end|>", "</s>"),
    *("<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>", "<eos>", "[EOS]", "[e~["),
    *("<end_of_turn>", "<turn|>", "<end_of_utterance>", "<EOT>", "_<EOT>", "[EOT]"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|tool_response>"),
)


@dataclass(frozen=True)
class GgufTokens:
    """The tokens as the file lists them, before any spelling is undone."""

    metadata: Mapping[str, Any]

    def field(self, name: str) -> Any:
        """The value of a tokenizer.ggml field, or None if the file lacks it."""
        return self.metadata.get(PREFIX + name)

    @cached_property
    def pieces(self) -> list[bytes]:
        """Each token's text."""
        return self.listed(bytes, "tokens")

    @cached_property
    def types(self) -> list[int]:
        """Each token's type."""
        return self.listed(int, "token_type")

    def is_plain(self, token_id: int) -> bool:
        """Whether it is typed as ordinary text, as all tokens are in a file without types."""
        return token_id >= len(self.types) or self.types[token_id] == _NORMAL_TYPE

    def ids(self, *roles: str) -> tuple[int, ...]:
        """The ids that the file gives for roles such as "eos" and "padding"."""
        values = (self.field(f"{role}_token_id") for role in roles)
        return tuple(dict.fromkeys(one for one in values if type(one) is int and one >= 0))

    @property
    def stated_stops(self) -> tuple[int, ...]:
        """The stop ids that every engine reads."""
        return self.ids("eos", "eot", "eom")

    @property
    def ollama_stops(self) -> tuple[int, ...]:
        """The further stop ids that Ollama reads, and llama.cpp does not."""
        return tuple(one for one in self.listed(int, "eos_token_ids") if one >= 0)

    @cached_property
    def named_stops(self) -> dict[int, str]:
        """The tokens that llama.cpp stops on because of their names."""
        wanted = {name.encode(): name for name in _STOP_NAMES}
        found = {wanted[piece]: key for key, piece in enumerate(self.pieces) if piece in wanted}
        if found.keys() & {"<|call|>", "<|calls|>"} and found.keys() & {"<|return|>", "<|flush|>"}:
            found.pop("<|end|>", None)  # It closes the reasoning, in gpt-oss and Solar.
        if "<|tool_response>" in found:
            found.pop("</s>", None)  # It is ordinary text in Gemma 4.
        return {key: name for name, key in found.items()}

    @property
    def adds_bos(self) -> bool:
        """Whether llama.cpp starts a text with the BOS token."""
        usual = self.field("model") in ("llama", "gemma4") or self.field("pre") in _ADD_BOS
        return bool(usual if (stated := self.field("add_bos_token")) is None else stated)

    @property
    def opening(self) -> list[int]:
        """The ids that llama.cpp puts before a text."""
        bos = self.ids("bos") or ((1,) if self.field("model") == "llama" else ())
        return [one for one in bos if self.adds_bos and one < len(self.pieces)]

    def listed(self, kind: type, name: str) -> list[Any]:
        """The values of a field that is an array of `kind`, and none if it is anything else."""
        value = self.field(name)
        return value if isinstance(value, list) and value and type(value[0]) is kind else []
