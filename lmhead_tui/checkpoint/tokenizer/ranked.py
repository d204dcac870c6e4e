"""tiktoken's rank files and Mistral's tekken files, which both list byte strings by rank."""

import base64
import codecs
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokenizers import AddedToken, Tokenizer, processors

from lmhead_tui.checkpoint.limits import MAX_ROWS, MAX_TOKEN_BYTES
from lmhead_tui.checkpoint.tokenizer import byte_level
from lmhead_tui.vocabulary.spelling import GPT_2_WORDS, byte_level_piece
from lmhead_tui.vocabulary.unreachable_prefilter import uncut_by

# A tie goes to the earlier one, so a pattern that cuts more comes before its looser relative.
_KNOWN_PATTERNS = {
    "GPT-2": GPT_2_WORDS,
    "Qwen 2": byte_level.QWEN_2_WORDS,
    "cl100k and Llama 3": byte_level.LLAMA_3_WORDS,
    "tekken": byte_level.TEKKEN_WORDS,
    "o200k and Llama 4": byte_level.O200K_WORDS,
    "Qwen 3.5": byte_level.QWEN_3_5_WORDS,
}
_SAMPLE = 20_000
# Files up to version 7 do not list their special tokens. These are from mistral-common.
_EARLY_TEKKEN_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def read_tiktoken(content: bytes, added: Mapping[int, AddedToken]) -> tuple[Tokenizer, str]:
    """An encoder, and a note on what the file leaves unsaid. Raises ValueError if it is damaged."""
    lines = map(bytes.split, content.removeprefix(codecs.BOM_UTF8).splitlines())
    listed = [(int(rank), _decoded(token)) for token, rank in filter(None, lines)]
    if len(tokens := dict(listed)) < len(listed):
        raise ValueError("a rank occurs twice")
    added = {token_id: token for token_id, token in added.items() if token_id not in tokens}
    family = _closest_pattern(tokens)
    unsaid = "how text is split" if added else "its special tokens, or how text is split"
    note = f"A tiktoken file does not state {unsaid}. It is split as in {family}, which fits best."
    return _encoder(tokens, added, _KNOWN_PATTERNS[family]), note


def read_tekken(content: Mapping[str, Any]) -> Tokenizer:
    """Build the encoder of a tekken file.

    Special tokens come first, and the list of ranks goes on past the model's vocabulary.
    """
    config = content["config"]
    size, reserved = config["default_vocab_size"], config["default_num_special_tokens"]
    if not 0 <= reserved <= size <= min(MAX_ROWS, reserved + len(content["vocab"])):
        raise ValueError("its sizes do not fit its tokens")
    tokens = {
        reserved + entry["rank"]: _decoded(entry["token_bytes"])
        for entry in content["vocab"][: size - reserved]
    }
    stated = [entry["token_str"] for entry in content.get("special_tokens") or ()]
    texts = stated or _EARLY_TEKKEN_SPECIALS.split()
    texts = [*texts, *(f"<SPECIAL_{i}>" for i in range(len(texts), reserved))][:reserved]
    added = {i: AddedToken(text, special=True) for i, text in enumerate(texts)}
    encoder = _encoder(tokens, added, config["pattern"])
    if "<s>" in texts:
        opening = [("<s>", texts.index("<s>"))]
        encoder.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=opening)
    return encoder


def _decoded(token: str | bytes) -> bytes:
    # Whisper's multilingual file writes an empty token as "=", which is not valid base64.
    return b"" if token == b"=" else base64.b64decode(token, validate=True)


def _encoder(tokens: dict[int, bytes], added: Mapping[int, AddedToken], pattern: str) -> Tokenizer:
    if not 0 <= min(tokens) <= max(tokens) < MAX_ROWS:
        raise ValueError("a rank is out of range")
    if max(map(len, tokens.values())) > MAX_TOKEN_BYTES:
        raise ValueError("a token is too long")
    vocab = {byte_level_piece(tokens[token_id]): token_id for token_id in sorted(tokens)}
    if len(vocab) < len(tokens):
        raise ValueError("a token occurs twice")
    merges = byte_level.implied_merges(list(vocab))
    # An added token keeps the id that it has in the model, so its id may follow a gap.
    added = {token_id: token for token_id, token in added.items() if token.content not in vocab}
    vocab |= {token.content: token_id for token_id, token in added.items()}
    encoder = byte_level.byte_level_encoder(vocab, merges, [pattern], whole_words_first=True)
    encoder.add_tokens(list(added.values()))
    return encoder


def _closest_pattern(tokens: dict[int, bytes]) -> str:
    """Name the pattern that cuts the fewest tokens, since training never merges across a split."""
    ranked = list(tokens.values())
    texts = []
    for token in {*ranked[:_SAMPLE], *ranked[:: max(1, len(ranked) // _SAMPLE)]}:
        with suppress(UnicodeDecodeError):
            texts.append(token.decode())
    return min(_KNOWN_PATTERNS, key=lambda name: uncut_by(_KNOWN_PATTERNS[name], texts).count(""))
