"""The vocabulary in a GGUF file's metadata, and an encoder that works as llama.cpp's does."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gguf import TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header
from lmhead_tui.checkpoint.source import Source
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

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED = rf"{_LEAD}(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*)"
_SIGNS, _SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA_3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_SPACES}"
QWEN_2_WORDS = _LLAMA_3.replace("{1,3}", "")
# The patterns that the published tokenizers split by, under llama.cpp's names for them.
_SPLITS = {
    name: patterns
    for names, patterns in {
        "gpt-2 phi-2 mpt olmo jais roberta-bpe exaone4": [GPT_2_WORDS],
        "smollm starcoder refact command-r codeshell exaone": [r"\p{N}", GPT_2_WORDS],
        "llama3 llama-v3 llama-bpe falcon3 dbrx smaug-bpe glm4 chatglm-bpe": [_LLAMA_3],
        "qwen2 deepseek-r1-qwen stablelm2 hunyuan": [QWEN_2_WORDS],
        "qwen35": [
            QWEN_2_WORDS.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
        ],
        "tekken": [rf"{_CASED}|\p{{N}}|{_SIGNS}[\r\n/]*|{_SPACES}"],
        "gpt-4o llama4": [rf"{_CASED}{_CONTRACTION}?|\p{{N}}{{1,3}}|{_SIGNS}[\r\n/]*|{_SPACES}"],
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
    return TokenList(tokens, special), encoder


def _list_of(kind: type, value: object) -> list[Any]:
    """A GGUF array has one type throughout. Empty if `value` is anything else."""
    return value if isinstance(value, list) and value and isinstance(value[0], kind) else []


def _build_encoder(settings: dict[str, Any], pieces: dict[int, str], size: int) -> Tokenizer | None:
    vocab = {piece: token_id for token_id, piece in pieces.items()}
    scores = _list_of(float, settings.get("scores"))
    model, splitter = str(settings.get("model")), str(settings.get("pre"))
    if model == "gpt2" and splitter in _SPLITS:
        merges = list(_stored_merges(_list_of(bytes, settings.get("merges")), vocab))
        return _byte_level(vocab, merges, splitter) if merges else None
    if model == "llama" and len(scores) == size:
        return _sentencepiece(vocab, scores, settings.get("add_space_prefix") is not False)
    return None


def _stored_merges(merges: list[bytes], vocab: dict[str, int]) -> Iterator[tuple[str, str]]:
    for merge in merges:
        left, _, right = merge.decode(errors="replace").partition(" ")
        if left in vocab and right in vocab and left + right in vocab:
            yield left, right


def _byte_level(vocab: dict[str, int], merges: list[tuple[str, str]], splitter: str) -> Tokenizer:
    encoder = Tokenizer(models.BPE(vocab, merges, ignore_merges=splitter in _WHOLE_WORDS_FIRST))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _SPLITS[splitter]]
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    encoder.pre_tokenizer = pre_tokenizers.Sequence([*splits, byte_level])
    encoder.decoder = decoders.ByteLevel()
    return encoder


def _sentencepiece(vocab: dict[str, int], scores: list[float], space_first: bool) -> Tokenizer:
    """SentencePiece joins whichever two neighbours make the piece with the best score."""
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(vocab, key=lambda piece: -scores[vocab[piece]])
        for cut in range(1, len(piece))
        if piece[:cut] in vocab and piece[cut:] in vocab
    ]
    encoder = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    prefix = [normalizers.Prepend(METASPACE)] * space_first
    encoder.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", METASPACE)])
    encoder.decoder = decoders.Sequence([decoders.Replace(METASPACE, " "), decoders.ByteFallback()])
    return encoder
