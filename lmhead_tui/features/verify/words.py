"""Find the words that a tokenizer spells with a token, as it spells "Poverty" with "overty"."""

import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from ahocorasick_rs import BytesAhoCorasick

from lmhead_tui.audit.state import AuditState
from lmhead_tui.progress import Progress, silent

MOST_WORDS = 4
_MOST_HOLDERS = 1000
_LAST_COMMON_CHARACTER = 0x2FFFF


@dataclass(frozen=True)
class Word:
    text: str
    ids: tuple[int, ...]


def words_with(
    model: AuditState, ids: Collection[int], progress: Progress = silent, most: int = MOST_WORDS
) -> dict[int, list[Word]]:
    """Give each token's `most` commonest words. A token that has none is left out.

    A word is a longer token that holds the piece, in another case or with another leading space.
    For a piece of a character, it is also a whole character. The texts are not escaped or hidden.
    """
    if (encoder := model.origin.tokenizer(progress).encoder) is None:
        return {}
    special = model.vocabulary.is_kind("special")
    pieces = {key: model.vocabulary.bytes_of(key) for key in ids if not special[key]}
    holders = _holders(model, {_folded(piece) for piece in pieces.values()} - {b""})
    found: dict[int, list[Word]] = {}
    for done, (key, piece) in enumerate(pieces.items()):
        progress("Finding the words", done, len(pieces))
        forms = (form for text in holders.get(_folded(piece), ()) for form in _forms(text))
        # The space that some tokenizers put before a text is not in the form, but is in the piece.
        possible = dict.fromkeys(form for form in forms if piece in b" " + form.encode())
        words = (
            Word(form, tuple(encoder.encode(form, add_special_tokens=False).ids))
            for form in possible
        )
        spelled = (word for word in words if key in word.ids and len(word.ids) > 1)
        if chosen := list(islice(spelled, most)):
            found[key] = chosen
    return found


def _holders(model: AuditState, pieces: Collection[bytes]) -> dict[bytes, list[str]]:
    """The texts that hold each piece, in the order of their ids, which puts common ones first."""
    patterns, vocabulary = list(pieces), model.vocabulary
    texts = [vocabulary.texts[key] for key in vocabulary.is_kind("text").nonzero()[0].tolist()]
    if any(piece.decode(errors="ignore").encode() != piece for piece in patterns):
        texts += _characters()
    holders: dict[bytes, list[str]] = {piece: [] for piece in patterns}
    search = BytesAhoCorasick(patterns)
    for text in texts:
        matches = search.find_matches_as_indexes(text.lower().encode(), overlapping=True)
        for index in {match[0] for match in matches}:
            if len(held := holders[patterns[index]]) < _MOST_HOLDERS:
                held.append(text)
    return holders


def _folded(piece: bytes) -> bytes:
    text = piece.decode(errors="surrogateescape")
    return text.lower().removeprefix(" ").encode(errors="surrogateescape")


def _forms(text: str) -> Iterator[str]:
    bare = text.removeprefix(" ")
    for cased in (bare, bare.capitalize(), bare.lower(), bare.upper()):
        yield from (f" {cased}", cased)


@cache
def _characters() -> str:
    """Every letter, digit, mark and symbol beyond ASCII."""
    characters = map(chr, range(0x80, _LAST_COMMON_CHARACTER + 1))
    return "".join(one for one in characters if not unicodedata.category(one).startswith("C"))
