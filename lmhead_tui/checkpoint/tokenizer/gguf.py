"""The vocabulary in a GGUF file's metadata, and an encoder that works as llama.cpp's does."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gguf import TokenType
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers

from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header
from lmhead_tui.checkpoint.limits import MAX_TOKEN_BYTES
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.tokenizer import byte_level
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.build import TokenList
from lmhead_tui.vocabulary.spelling import GPT_2_WORDS, METASPACE, Spelling

_PREFIX = "tokenizer.ggml."
_SENTENCEPIECE = Spelling(metaspace=METASPACE, byte_pieces=True)
_SPELLINGS = {
    "gpt2": Spelling(byte_level=True),
    "llama": _SENTENCEPIECE,
    "gemma4": _SENTENCEPIECE,
    "t5": _SENTENCEPIECE,
    "bert": Spelling(metaspace=METASPACE),  # The converter has turned ## around.
}
_SPECIAL_TYPES = (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.UNUSED)
_FILLER = re.compile(rb"\[PAD\d+\]")  # The converter's name for a row with no token.

# The patterns that the published tokenizers split by, under llama.cpp's names for them.
_SPLITS = {
    name: patterns
    for names, patterns in {
        "gpt-2 phi-2 mpt olmo jais roberta-bpe exaone4": [GPT_2_WORDS],
        "smollm starcoder refact command-r codeshell exaone": [r"\p{N}", GPT_2_WORDS],
        "llama3 llama-v3 llama-bpe falcon3 dbrx smaug-bpe glm4 chatglm-bpe": [
            byte_level.LLAMA_3_WORDS
        ],
        "qwen2 deepseek-r1-qwen stablelm2 hunyuan": [byte_level.QWEN_2_WORDS],
        "qwen35": [byte_level.QWEN_3_5_WORDS],
        "tekken": [byte_level.TEKKEN_WORDS],
        "gpt-4o llama4": [byte_level.O200K_WORDS],
    }.items()
    for name in names.split()
}
_WHOLE_WORDS_FIRST = ("llama3", "llama-v3", "llama-bpe", "falcon3", "tekken")


def read_gguf_tokenizer(
    source: Source, file: str, progress: Progress
) -> tuple[TokenList, Tokenizer | None]:
    metadata = read_gguf_header(source, file, progress).metadata
    settings = {
        key.removeprefix(_PREFIX): value
        for key, value in metadata.items()
        if key.startswith(_PREFIX)
    }
    if not (stored := _list_of(bytes, settings.get("tokens"))):
        raise LmheadError(
            f"{source.describe(file)} holds no vocabulary. If it is part of a split model, copy "
            "the first part too; otherwise name a tokenizer with --tokenizer."
        )
    types = _list_of(int, settings.get("token_type")) or [TokenType.NORMAL] * len(stored)
    if len(types) != len(stored):
        raise source.damaged(file, f"has {len(stored):,} tokens and {len(types):,} token types")

    pieces: dict[int, str] = {}
    tokens: list[bytes | None] = list(stored)
    for token_id, (token, kind) in enumerate(zip(stored, types, strict=True)):
        if kind != TokenType.NORMAL and _FILLER.fullmatch(token):
            tokens[token_id] = None
        else:
            with suppress(UnicodeDecodeError):  # Then it is bytes already.
                pieces[token_id] = token.decode()
    special = {token_id for token_id in pieces if types[token_id] in _SPECIAL_TYPES}
    added = special | {token_id for token_id in pieces if types[token_id] == TokenType.USER_DEFINED}
    spelling = _SPELLINGS.get(str(settings.get("model"))) or Spelling.guess(pieces.values())
    for token_id, piece in pieces.items():
        if token_id not in added:
            tokens[token_id] = spelling.bytes_of(piece)

    encoder = _build_encoder(settings, pieces, len(stored))
    if encoder:
        encoder.add_tokens(
            [AddedToken(pieces[i], normalized=False, special=i in special) for i in sorted(added)]
        )
    return TokenList(tokens, special, added=added), encoder


def _list_of(kind: type, value: object) -> list[Any]:
    """A GGUF array has one type throughout. Empty if `value` is anything else."""
    return value if isinstance(value, list) and value and isinstance(value[0], kind) else []


def _build_encoder(settings: dict[str, Any], pieces: dict[int, str], size: int) -> Tokenizer | None:
    vocab = {piece: token_id for token_id, piece in pieces.items()}
    scores = _list_of(float, settings.get("scores"))
    model, splitter = str(settings.get("model")), str(settings.get("pre"))
    if model == "gpt2" and splitter in _SPLITS:
        merges = list(_stored_merges(_list_of(bytes, settings.get("merges")), vocab))
        if merges:
            whole_words = splitter in _WHOLE_WORDS_FIRST
            return byte_level.byte_level_encoder(vocab, merges, _SPLITS[splitter], whole_words)
    if (
        model == "llama"
        and len(scores) == size
        and max(map(len, vocab), default=0) <= MAX_TOKEN_BYTES
    ):
        return _sentencepiece(vocab, scores, settings.get("add_space_prefix") is not False)
    return None


def _stored_merges(merges: list[bytes], vocab: dict[str, int]) -> Iterator[tuple[str, str]]:
    for merge in merges:
        left, _, right = merge.decode(errors="replace").partition(" ")
        if left in vocab and right in vocab and left + right in vocab:
            yield left, right


def _sentencepiece(vocab: dict[str, int], scores: list[float], space_first: bool) -> Tokenizer:
    """SentencePiece joins whichever two neighbours make the piece with the best score."""
    merges = byte_level.implied_merges(sorted(vocab, key=lambda piece: -scores[vocab[piece]]))
    encoder = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    prefix = [normalizers.Prepend(METASPACE)] * space_first
    encoder.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", METASPACE)])
    encoder.decoder = decoders.Sequence([decoders.Replace(METASPACE, " "), decoders.ByteFallback()])
    return encoder
