"""What a model expects around a text: its opening tokens and, for a chat model, its template."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from threading import Lock
from typing import Any, Self
from weakref import finalize

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.template import ChatTemplate, Message
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.table import Vocabulary

_LONGEST_PIECE = 40


class Framing:
    """How text becomes ids for one model. `encode` adds no special tokens."""

    def __init__(
        self,
        encode: Callable[[str], list[int]],
        decode: Callable[[list[int]], str],
        opening: Sequence[int] = (),
        chat_template: ChatTemplate | None = None,
    ) -> None:
        self.encode, self.decode = encode, decode
        self.opening, self.chat_template = tuple(opening), chat_template
        self._sandbox, self._lock = Sandbox(), Lock()
        finalize(self, self._sandbox.close)

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        """Frame text as a transformers tokenizer does."""
        held = tokenizer.chat_template
        source = held.get("default") if isinstance(held, dict) else held
        named = tokenizer.special_tokens_map
        encode = partial(tokenizer.encode, add_special_tokens=False, verbose=False)
        return cls(
            encode,
            partial(tokenizer.decode, clean_up_tokenization_spaces=False),
            _added_before(encode("a"), tokenizer.encode("a")),
            ChatTemplate(source, "the tokenizer", named) if source else None,
        )

    def render(self, messages: Sequence[Message], prompt: bool = False) -> str | None:
        """Give a chat's text, or None without a template that accepts these messages."""
        if self.chat_template:
            with suppress(TemplateError), self._lock:
                return self.chat_template.render(
                    self._sandbox, messages, add_generation_prompt=prompt
                )
        return None

    def conversation(self, turns: Sequence[str]) -> str | None:
        """Render turns that alternate between the user and the assistant."""
        roles = ("user", "assistant")
        return self.render(
            [{"role": roles[turn % 2], "content": text} for turn, text in enumerate(turns)]
        )


def read_framing(origin: Origin, progress: Progress = silent) -> Framing:
    """Frame text with the tokenizer and the settings that lmhead read from the model."""
    settings = origin.source.settings(progress)
    tokenizer, opening = origin.tokenizer(progress), []
    encode: Callable[[str], list[int]]
    if encoder := tokenizer.encoder:
        encode = lambda text: encoder.encode(text, add_special_tokens=False).ids  # noqa: E731
        decode = partial(encoder.decode, skip_special_tokens=False)
        opening = _added_before(encode("a"), encoder.encode("a").ids)
    else:
        vocabulary = tokenizer.vocabulary(None)[0]
        encode, decode = partial(_longest_pieces, vocabulary), partial(_joined, vocabulary)
    if settings.gguf:
        opening = settings.gguf.opening
    elif not opening and _asks_for_bos(origin, progress):
        opening = encode(settings.named_tokens.get("bos_token", ""))[-1:]
    return Framing(encode, decode, opening, next(iter(settings.templates), None))


def _added_before(plain: list[int], framed: list[int]) -> list[int]:
    """The special tokens that a tokenizer puts before a text."""
    return list(takewhile(plain[0].__ne__, framed)) if plain else []


def _asks_for_bos(origin: Origin, progress: Progress) -> bool:
    source = origin.source.tokenizer_files
    return bool(source.json("tokenizer_config.json", progress).get("add_bos_token"))


def _longest_pieces(vocabulary: Vocabulary, text: str) -> list[int]:
    """Encode by the longest match, where no encoder can be built.

    That is enough for worked examples, which need only be spelled alike each time.
    """
    ids, rest = [], text.encode()
    while rest:
        starts = (rest[:length] for length in range(_LONGEST_PIECE, 0, -1))
        piece = next((start for start in starts if start in vocabulary.ids_by_bytes), rest[:1])
        ids += vocabulary.ids_by_bytes.get(piece, [])[:1]
        rest = rest[len(piece) :]
    return ids


def _joined(vocabulary: Vocabulary, ids: list[int]) -> str:
    known = (vocabulary.bytes_of(one) for one in ids if one < len(vocabulary))
    return b"".join(known).decode(errors="replace")
