"""The ways in which people and programs write a token down."""

import re
import unicodedata
from collections.abc import Iterator

_ESCAPE = re.compile(
    r"\\(?:[ntr\\\"']|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|[^\\]+|\\"
)
_LETTERS = {"n": b"\n", "t": b"\t", "r": b"\r"}
# lmhead's own mark for a space, then those of SentencePiece and of byte-level BPE.
_MARKS = str.maketrans({"·": " ", "▁": " ", "Ġ": " ", "Ċ": "\n", "ĉ": "\t"})


def readings(written: str) -> Iterator[bytes]:
    """The bytes that `written` may stand for, the most literal first."""
    for text in (written, unicodedata.normalize("NFC", written.rstrip(" \t"))):
        yield _encoded(text)
        quoted = re.fullmatch(r"([\"'])(.+)\1", text)
        inside = quoted[2] if quoted else text
        for marked in (inside, inside.translate(_MARKS)):
            yield b"".join(map(_unescaped, _ESCAPE.findall(marked)))


def _unescaped(piece: str) -> bytes:
    if piece[0] != "\\" or len(piece) == 1:
        return _encoded(piece)
    if len(piece) == 2:
        return _LETTERS.get(piece[1]) or piece[1].encode()
    number = int(piece[2:], 16)
    return bytes([number]) if piece[1] == "x" else _encoded(chr(number))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
