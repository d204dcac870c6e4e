"""What a model expects around a text: its opening tokens and, for a chat model, its template."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.settings import ChatSettings, read_chat_settings
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

_LONGEST_PIECE = 40
# llama.cpp starts a text with BOS for these pre-tokenizers, unless the file says otherwise.
_GGUF_WITH_BOS = (
    *("llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"),
    *("tekken", "chameleon"),
)


@dataclass(frozen=True)
class Framing:
    encode: Callable[[str], list[int]]
    """Adds no special tokens."""
    opening: tuple[int, ...] = ()
    chat_template: ChatTemplate | None = None

    def conversation(self, turns: list[str]) -> str | None:
        """The user's and the assistant's turns, alternating. None without a working template."""
        roles = ("user", "assistant")
        chat = [{"role": roles[turn % 2], "content": text} for turn, text in enumerate(turns)]
        if self.chat_template:
            with suppress(TemplateError), Sandbox() as sandbox:
                return self.chat_template.render(sandbox, chat)
        return None


def read_framing(origin: Origin, vocabulary: Vocabulary, progress: Progress) -> Framing:
    settings = read_chat_settings(origin.checkpoint(), origin.options, progress)
    opening: list[int] = []
    encode: Callable[[str], list[int]] = partial(_longest_pieces, vocabulary)
    if encoder := origin.tokenizer(progress).encoder:
        encode = lambda text: encoder.encode(text, add_special_tokens=False).ids  # noqa: E731
        framed = encoder.encode("a")
        opening = framed.ids[: [*framed.special_tokens_mask, 0].index(0)]
    if settings.gguf:
        opening = _gguf_opening(open_source(origin.checkpoint()), vocabulary, progress)
    elif not opening:
        other = origin.options.tokenizer
        source = open_source(locate(other) if other else origin.checkpoint())
        opening = _configured_opening(source, settings, vocabulary, progress)
    return Framing(encode, tuple(opening), next(iter(settings.templates), None))


def _configured_opening(
    source: Source, settings: ChatSettings, vocabulary: Vocabulary, progress: Progress
) -> list[int]:
    """For a tokenizer that adds no BOS by itself."""
    named = settings.named_tokens.get("bos_token")
    wanted = source.json("tokenizer_config.json", progress).get("add_bos_token")
    return vocabulary.ids_by_bytes.get(named.encode(), [])[:1] if named and wanted else []


def _gguf_opening(source: Source, vocabulary: Vocabulary, progress: Progress) -> list[int]:
    from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header

    file = find_shards(source, progress).files[0]
    metadata = read_gguf_header(source, file, progress).metadata
    sentencepiece = metadata.get("tokenizer.ggml.model") == "llama"
    usual = sentencepiece or metadata.get("tokenizer.ggml.pre") in _GGUF_WITH_BOS
    bos = metadata.get("tokenizer.ggml.bos_token_id", 1 if sentencepiece else None)
    wanted = metadata.get("tokenizer.ggml.add_bos_token", usual)
    return [bos] if wanted and isinstance(bos, int) and bos in range(len(vocabulary)) else []


def _longest_pieces(vocabulary: Vocabulary, text: str) -> list[int]:
    """Where no encoder can be built. Worked examples need only be spelled alike each time."""
    ids, rest = [], text.encode()
    while rest:
        starts = (rest[:length] for length in range(_LONGEST_PIECE, 0, -1))
        piece = next((start for start in starts if start in vocabulary.ids_by_bytes), rest[:1])
        ids += vocabulary.ids_by_bytes.get(piece, [])[:1]
        rest = rest[len(piece) :]
    return ids
