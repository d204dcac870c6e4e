"""How a tokenizer's pieces spell bytes. `decode([id])` loses spaces and partial characters."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Self

from tokenizers import Tokenizer

METASPACE = "▁"
GPT_2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
"""The pattern built into the ByteLevel pre-tokenizer."""

# Byte-level vocabularies write a printable Latin-1 byte as itself, and the others from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_LETTERS = "".join(
    chr(0x100 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte) for byte in range(256)
)
_BYTE_OF_LETTER = {ord(letter): byte for byte, letter in enumerate(_LETTERS)}
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


@dataclass(frozen=True)
class Spelling:
    byte_level: bool = False
    metaspace: str = ""
    """The character that stands for a space."""
    byte_pieces: bool = False
    """Whether <0xNN> is one byte."""
    continuation: str = ""
    """The prefix of a piece inside a word, as ## in WordPiece. Other pieces follow a space."""
    word_end: str = ""
    """The suffix of a piece that ends a word, as </w>."""

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        """Read the spelling from a tokenizer's settings."""
        parts = (tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder)
        steps = [step for part in parts for step in steps_of(part)]
        types = {step["type"] for step in steps}
        model = tokenizer.model
        byte_level = "ByteLevel" in types
        return cls(
            byte_level,
            "" if byte_level else next(filter(None, map(_metaspace_of, steps)), ""),
            "ByteFallback" in types or (not byte_level and getattr(model, "byte_fallback", False)),
            getattr(model, "continuing_subword_prefix", None) or "",
            getattr(model, "end_of_word_suffix", None) or "",
        )

    @classmethod
    def guess(cls, pieces: Collection[str]) -> Self:
        """Guess the spelling from the pieces: a mark is in use if many of them bear it."""

        def many(pattern: str) -> bool:
            return sum(map(bool, map(re.compile(pattern).search, pieces))) * 50 > len(pieces)

        if many("^Ġ.") or set(pieces).issuperset(_LETTERS[:0x21]):
            return cls(byte_level=True, word_end="</w>" * many(".</w>$"))
        if many(f"^{METASPACE}"):
            return cls(metaspace=METASPACE, byte_pieces=True)
        return cls(continuation="##" * many("^##."), word_end="</w>" * many(".</w>$"))

    def bytes_of(self, piece: str) -> bytes:
        """Return the bytes that a piece stands for in text."""
        if self.byte_pieces and (byte := _BYTE_PIECE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        if not (self.continuation or self.word_end):
            return self._spelled(piece)
        before = after = b""
        if self.continuation:
            before = b"" if self._continues(piece) else b" "
            piece = piece if before else piece.removeprefix(self.continuation)
        if self.word_end and piece.endswith(self.word_end):
            piece, after = piece.removesuffix(self.word_end), b" "
        return before + self._spelled(piece) + after

    def is_word_part(self, piece: str) -> bool:
        """Whether a piece is marked as one that never makes a word alone."""
        return self._continues(piece) or not piece.endswith(self.word_end)

    def _continues(self, piece: str) -> bool:
        prefix = self.continuation
        return bool(prefix) and piece.startswith(prefix) and piece != prefix

    def _spelled(self, piece: str) -> bytes:
        if not self.byte_level:
            return (piece.replace(self.metaspace, " ") if self.metaspace else piece).encode()
        try:
            return codecs.charmap_encode(piece, "strict", _BYTE_OF_LETTER)[0]
        except UnicodeEncodeError:  # The byte-level decoder, too, takes such a piece literally.
            return piece.encode()


def byte_level_piece(token: str | bytes) -> str:
    """Spell a token in the printable letters of a byte-level vocabulary."""
    return codecs.charmap_decode(
        token.encode() if isinstance(token, str) else token, "strict", _LETTERS
    )[0]


def steps_of(part: Any) -> Iterator[dict[str, Any]]:
    """The settings of each step of a normaliser, pre-tokenizer or decoder, in order."""
    if part is not None:
        yield from _flatten(json.loads(part.__getstate__()))


def _flatten(step: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if step["type"] != "Sequence":
        yield step
    for key in ("normalizers", "pretokenizers", "decoders"):
        for inner in step.get(key, ()):
            yield from _flatten(inner)


def _metaspace_of(step: dict[str, Any]) -> str:
    if step["type"] == "Metaspace":
        return str(step["replacement"])
    replaced = (step.get("content"), *step.get("pattern", {}).values())
    return METASPACE if step["type"] == "Replace" and METASPACE in replaced else ""
