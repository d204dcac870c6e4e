"""Encoders for byte-level BPE vocabularies, and the patterns by which they split text."""

from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED = rf"{_LEAD}(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*)"
_SIGNS, _SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"

LLAMA_3_WORDS = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_SPACES}"
QWEN_2_WORDS = LLAMA_3_WORDS.replace("{1,3}", "")
QWEN_3_5_WORDS = QWEN_2_WORDS.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(
    r"\s\p{L}", r"\s\p{L}\p{M}"
)
TEKKEN_WORDS = rf"{_CASED}|\p{{N}}|{_SIGNS}[\r\n/]*|{_SPACES}"
O200K_WORDS = rf"{_CASED}{_CONTRACTION}?|\p{{N}}{{1,3}}|{_SIGNS}[\r\n/]*|{_SPACES}"


def byte_level_encoder(
    vocab: dict[str, int],
    merges: list[tuple[str, str]],
    patterns: Sequence[str],
    whole_words_first: bool,
) -> Tokenizer:
    """Build a byte-level BPE encoder that splits text by these patterns.

    With `whole_words_first`, a word that is a token is taken as it is, whatever the merges.
    """
    encoder = Tokenizer(models.BPE(vocab, merges, ignore_merges=whole_words_first))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    encoder.pre_tokenizer = pre_tokenizers.Sequence([*splits, byte_level])
    encoder.decoder = decoders.ByteLevel()
    return encoder


def implied_merges(pieces: Sequence[str]) -> list[tuple[str, str]]:
    """Every way to join two pieces into a third, for formats that only rank their pieces."""
    known = set(pieces)
    return [
        (piece[:cut], piece[cut:])
        for piece in pieces
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
