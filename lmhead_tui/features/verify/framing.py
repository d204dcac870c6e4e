"""What a model expects around a text: its opening tokens and, for a chat model, its template."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.source import Source, open_source, reading
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

_LONGEST_PIECE = 40


@dataclass(frozen=True)
class Framing:
    encode: Callable[[str], list[int]]
    """Adds no special tokens."""
    opening: tuple[int, ...] = ()
    chat_template: str | None = None
    named_tokens: Mapping[str, str] | None = None
    """What the template calls bos_token, eos_token and the like."""

    def conversation(self, turns: list[str]) -> str | None:
        """The user's and the assistant's turns, alternating. None for a base model."""
        if not self.chat_template:
            return None
        from transformers.utils.chat_template_utils import render_jinja_template

        roles = ("user", "assistant")
        chat = [{"role": roles[turn % 2], "content": text} for turn, text in enumerate(turns)]
        named: Mapping[str, Any] = self.named_tokens or {}
        try:
            texts = render_jinja_template([chat], chat_template=self.chat_template, **named)[0]
        except Exception:  # noqa: BLE001  A template may raise anything. Plain prompts remain.
            return None
        return str(texts[0])


def read_framing(origin: Origin, vocabulary: Vocabulary, progress: Progress) -> Framing:
    own = open_source(origin.checkpoint())
    other = origin.options.tokenizer
    if not other and (shards := find_shards(own, progress)).format == "gguf":
        settings = _gguf_settings(own, shards.files[0], vocabulary, progress)
    else:
        settings = _settings(open_source(locate(other)) if other else own, progress)
    named = {
        key: text
        for key, value in settings.items()
        if key.endswith("_token")
        and isinstance(text := value.get("content") if isinstance(value, dict) else value, str)
    }
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = {one.get("name"): one.get("template") for one in template}.get("default")

    opening: list[int] = []
    encode: Callable[[str], list[int]] = partial(_longest_pieces, vocabulary)
    if encoder := origin.tokenizer(progress).encoder:
        encode = lambda text: encoder.encode(text, add_special_tokens=False).ids  # noqa: E731
        framed = encoder.encode("a")
        opening = framed.ids[: [*framed.special_tokens_mask, 0].index(0)]
    if not opening and settings.get("add_bos_token") and "bos_token" in named:
        opening = vocabulary.ids_by_bytes.get(named["bos_token"].encode(), [])[:1]
    return Framing(encode, tuple(opening), template, named)


def _settings(source: Source, progress: Progress) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for file in ("special_tokens_map.json", "tokenizer_config.json", "chat_template.json"):
        settings |= source.json(file, progress)
    if "chat_template.jinja" in source.names:
        path = source.whole("chat_template.jinja", progress)
        with reading(path):
            settings["chat_template"] = path.read_text("utf-8-sig", "replace")
    return settings


def _gguf_settings(
    source: Source, file: str, vocabulary: Vocabulary, progress: Progress
) -> dict[str, Any]:
    """Under the names that a tokenizer's config gives them."""
    from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header

    metadata: Mapping[str, Any] = read_gguf_header(source, file, progress).metadata
    sentencepiece = metadata.get("tokenizer.ggml.model") == "llama"
    settings = {
        "chat_template": metadata.get("tokenizer.chat_template"),
        "add_bos_token": metadata.get("tokenizer.ggml.add_bos_token", sentencepiece),
    }
    for name in ("bos_token", "eos_token"):
        if (token_id := metadata.get(f"tokenizer.ggml.{name}_id", -1)) in range(len(vocabulary)):
            settings[name] = vocabulary.text_of(token_id)
    return settings


def _longest_pieces(vocabulary: Vocabulary, text: str) -> list[int]:
    """Where no encoder can be built. Worked examples need only be spelled alike each time."""
    ids, rest = [], text.encode()
    while rest:
        starts = (rest[:length] for length in range(_LONGEST_PIECE, 0, -1))
        piece = next((start for start in starts if start in vocabulary.ids_by_bytes), rest[:1])
        ids += vocabulary.ids_by_bytes.get(piece, [])[:1]
        rest = rest[len(piece) :]
    return ids
