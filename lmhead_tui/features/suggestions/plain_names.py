"""Names of peoples, places and orientations, which geometry alone must never hide."""

import unicodedata
from functools import cache
from pathlib import Path

from lmhead_tui.vocabulary.table import Vocabulary

_SHORTEST_PROPER_NAME = 3


def is_plain_name(text: str) -> bool:
    """Whether a token is in the list, in any case."""
    words, stems = _listed()
    word = _folded(text).strip()
    return word in words or word.startswith(stems)


def is_proper_name(vocabulary: Vocabulary, token_id: int) -> bool:
    """Whether it is mostly written with a capital, as places that the list lacks are.

    Tokenizers give the commoner spelling the lower id.
    """
    word = vocabulary.text_of(token_id).strip()
    if len(word) < _SHORTEST_PROPER_NAME:
        return False
    absent, own = [len(vocabulary)], [token_id]
    capital = vocabulary.ids_by_bytes.get(
        f" {word.title()}".encode(), own if word.istitle() else absent
    )
    return capital[0] < vocabulary.ids_by_bytes.get(f" {word.lower()}".encode(), absent)[0]


@cache
def _listed() -> tuple[frozenset[str], tuple[str, ...]]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    entries = _folded(" ".join(line for line in lines if not line.startswith("#"))).split()
    return frozenset(entries), tuple(entry[:-1] for entry in entries if entry.endswith("*"))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
