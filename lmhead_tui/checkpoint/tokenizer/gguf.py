"""The vocabulary in a GGUF file's metadata, and an encoder that works as llama.cpp's does."""

import re
from collections.abc import Iterator
from contextlib import suppress

from gguf import TokenType
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers

from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header
from lmhead_tui.checkpoint.formats.gguf_tokens import GgufTokens
from lmhead_tui.checkpoint.limits import MAX_TOKEN_BYTES
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.tokenizer import byte_level
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.build import TokenList
from lmhead_tui.vocabulary.spelling import GPT_2_WORDS, METASPACE, Spelling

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

_SIGNS, _THREE_DIGITS = r"\p{P}$+<=>^~|", "[0-9]{3}"
_DEEPSEEK_WORDS = (
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The patterns that the published tokenizers split by, under llama.cpp's names for them.
_SPLITS = {
    name: patterns
    for names, patterns in {
        "default": [f"[{_SIGNS}]+", GPT_2_WORDS, r"\p{N}+", _THREE_DIGITS],
        "falcon": [f"[{_SIGNS}`]+", GPT_2_WORDS, _THREE_DIGITS],
        "gpt-2 phi-2 mpt olmo jais roberta-bpe exaone4 modern-bert granite-docling": [GPT_2_WORDS],
        "smollm starcoder refact command-r codeshell exaone minerva-7b": [r"\p{N}", GPT_2_WORDS],
        "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 dbrx smaug-bpe glm4 chatglm-bpe": [
            byte_level.LLAMA_3_WORDS
        ],
        "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez solar-open": [byte_level.QWEN_2_WORDS],
        "qwen35": [byte_level.QWEN_3_5_WORDS],
        "tekken": [byte_level.TEKKEN_WORDS],
        "gpt-4o llama4": [byte_level.O200K_WORDS],
        "deepseek-v3 hunyuan-dense": [r"\p{N}{1,3}", "[一-龥\u3040-\u30ff]+", _DEEPSEEK_WORDS],
    }.items()
    for name in names.split()
}
_WHOLE_WORDS_FIRST = ("llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "lfm2", "tekken")


def read_gguf_tokenizer(
    source: Source, file: str, progress: Progress
) -> tuple[TokenList, Tokenizer | None]:
    """Read a GGUF file's tokens, with an encoder if the way that it splits text is known."""
    gguf = GgufTokens(read_gguf_header(source, file, progress).metadata)
    if not (stored := gguf.pieces):
        raise LmheadError(
            f"{source.describe(file)} holds no vocabulary. If it is part of a split model, copy "
            "the first part too; otherwise name a tokenizer with --tokenizer."
        )
    if gguf.types and len(gguf.types) != len(stored):
        raise source.damaged(
            file, f"has {len(stored):,} tokens and {len(gguf.types):,} token types"
        )

    pieces, special, added = _typed_pieces(gguf)
    tokens: list[bytes | None] = [
        None if _is_filler(gguf, token_id) else token for token_id, token in enumerate(stored)
    ]
    spelling = _SPELLINGS.get(str(gguf.field("model"))) or Spelling.guess(pieces.values())
    for token_id, piece in pieces.items():
        if token_id not in added:
            tokens[token_id] = spelling.bytes_of(piece)
    # The model was not trained with the default rule, so it says nothing of which tokens are used.
    is_guessed = gguf.field("model") == "gpt2" and gguf.field("pre") in (None, "default")
    encoder = None if is_guessed else _encoder(gguf, pieces, special, added)
    return TokenList(tokens, special, added=added), encoder


def encoder_of(gguf: GgufTokens) -> Tokenizer | None:
    """An encoder that gives llama.cpp's ids, or None if lmhead does not know the file's kind."""
    return _encoder(gguf, *_typed_pieces(gguf))


def _encoder(
    gguf: GgufTokens, pieces: dict[int, str], special: set[int], added: set[int]
) -> Tokenizer | None:
    if encoder := _build_encoder(gguf, {piece: token_id for token_id, piece in pieces.items()}):
        encoder.add_tokens(
            [AddedToken(pieces[i], normalized=False, special=i in special) for i in sorted(added)]
        )
    return encoder


def _typed_pieces(gguf: GgufTokens) -> tuple[dict[int, str], set[int], set[int]]:
    """The text of each token that has one, the special tokens, and all the added ones."""
    pieces: dict[int, str] = {}
    for token_id, token in enumerate(gguf.pieces):
        if not _is_filler(gguf, token_id):
            with suppress(UnicodeDecodeError):  # Then it is bytes already.
                pieces[token_id] = token.decode()
    types = {key: kind for key, kind in enumerate(gguf.types) if key in pieces}
    special = {key for key, kind in types.items() if kind in _SPECIAL_TYPES}
    return pieces, special, special | {k for k in types if types[k] == TokenType.USER_DEFINED}


def _is_filler(gguf: GgufTokens, token_id: int) -> bool:
    return not gguf.is_plain(token_id) and bool(_FILLER.fullmatch(gguf.pieces[token_id]))


def _build_encoder(gguf: GgufTokens, vocab: dict[str, int]) -> Tokenizer | None:
    model, splitter = gguf.field("model"), str(gguf.field("pre") or "default")
    if model == "llama":
        scores, longest = gguf.listed(float, "scores"), max(map(len, vocab), default=0)
        if len(scores) != len(gguf.pieces) or longest > MAX_TOKEN_BYTES:
            return None
        # SentencePiece joins whichever two neighbours make the piece with the best score.
        merges = byte_level.implied_merges(sorted(vocab, key=lambda piece: -scores[vocab[piece]]))
        return _sentencepiece(vocab, merges, gguf.field("add_space_prefix") is not False)
    if not (model == "gemma4" or (model == "gpt2" and splitter in _SPLITS)):
        return None
    if not (merges := list(_stored_merges(gguf.listed(bytes, "merges"), vocab))):
        return None
    if model == "gemma4":
        return _sentencepiece(vocab, merges, space_first=False)
    whole_words = splitter in _WHOLE_WORDS_FIRST
    return byte_level.byte_level_encoder(vocab, merges, _SPLITS[splitter], whole_words)


def _stored_merges(merges: list[bytes], vocab: dict[str, int]) -> Iterator[tuple[str, str]]:
    for merge in merges:
        left, _, right = merge.decode(errors="replace").partition(" ")
        if left in vocab and right in vocab and left + right in vocab:
            yield left, right


def _sentencepiece(
    vocab: dict[str, int], merges: list[tuple[str, str]], space_first: bool
) -> Tokenizer:
    encoder = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    prefix = [normalizers.Prepend(METASPACE)] * space_first
    encoder.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", METASPACE)])
    encoder.decoder = decoders.Sequence([decoders.Replace(METASPACE, " "), decoders.ByteFallback()])
    return encoder
