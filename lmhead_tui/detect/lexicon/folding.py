"""One spelling for all the ways in which a word is written."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

HAN_VARIANTS = Path(__file__).with_name("han-variants.txt")

# Korean has spaces, but joins particles and compounds to its words.
UNSPACED = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}"

_DROPPED = [
    0x00AD,  # Soft hyphen.
    0x0307,  # The dot that case folding leaves on Turkish İ.
    0x093C,  # Devanagari nukta.
    0x0640,  # Arabic tatweel,
    *range(0x064B, 0x0653),  # and short vowels.
    *range(0x200B, 0x2010),  # Zero-width spaces, joiners and direction marks.
    0xFE0F,  # Emoji presentation.
    0xFEFF,
]


def fold(text: str) -> str:
    """Fold the text: NFKC, case folding, no optional marks, and simplified Han characters."""
    return fold_joined([text], "")


def fold_joined(texts: Iterable[str], separator: str) -> str:
    """Fold each text as `fold` does, and join them with the separator."""
    # Each is normalised alone, since one that fails NFKC's quick check would slow all the others.
    normalised = separator.join([unicodedata.normalize("NFKC", text) for text in texts])
    return normalised.casefold().translate(_replacements())


@cache
def _replacements() -> dict[int, str | None]:
    lines = HAN_VARIANTS.read_text("utf-8").splitlines()
    groups = [group for line in lines if not line.startswith("#") for group in line.split()]
    simplified = {ord(variant): group[0] for group in groups for variant in group[1:]}
    return {**simplified, ord("ё"): "е", **dict.fromkeys(_DROPPED)}
