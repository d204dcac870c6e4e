"""The vocabulary: one exact byte string and one kind for each row of the head."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

Kind = Literal["text", "special", "byte", "unreachable", "padding"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TOKEN_END = 0xFF  # No UTF-8 text holds it.


def token_text(token: bytes) -> str:
    r"""A token's exact text, with bytes that are not UTF-8 written \xNN."""
    return token.decode("utf-8", "backslashreplace")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Token i is `blob[offsets[i]:offsets[i + 1]]`, of kind `KINDS[kind_codes[i]]`."""

    blob: bytes
    offsets: NDArray[np.int64]
    kind_codes: NDArray[np.uint8]
    added: NDArray[np.bool_]
    """A mask of the tokens, special or not, that were added to the tokenizer and not learned."""

    @classmethod
    def from_tokens(
        cls, tokens: Sequence[bytes], kinds: Sequence[Kind], added: Collection[int] = ()
    ) -> Self:
        """Build a vocabulary from each row's bytes and kind, and the ids of the added tokens."""
        offsets = np.cumsum([0, *map(len, tokens)], dtype=np.int64)
        kind_codes = np.array([*map(KINDS.index, kinds)], np.uint8)
        return cls(b"".join(tokens), offsets, kind_codes, np.isin(np.arange(len(tokens)), [*added]))

    def __len__(self) -> int:
        return len(self.kind_codes)

    def bytes_of(self, token_id: int) -> bytes:
        """Return the token's exact bytes, which are empty for padding."""
        return self.blob[self.offsets[token_id] : self.offsets[token_id + 1]]

    def holds(self, token_id: int, token: bytes) -> bool:
        """Tell whether this id has these bytes, so that a stored record still applies to it."""
        return token_id < len(self) and self.bytes_of(token_id) == token

    def text_of(self, token_id: int) -> str:
        """Return the token's text, unescaped but for bytes that are not UTF-8."""
        return token_text(self.bytes_of(token_id))

    def kind_of(self, token_id: int) -> Kind:
        """Return the token's kind, such as "text" or "special"."""
        return KINDS[self.kind_codes[token_id]]

    def is_kind(self, *kinds: Kind) -> NDArray[np.bool_]:
        """Return a mask of the tokens that are of any of these kinds."""
        return np.isin(self.kind_codes, [KINDS.index(kind) for kind in kinds])

    @cached_property
    def tokens(self) -> list[bytes]:
        """The bytes of every token, by id."""
        return [self.blob[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    @cached_property
    def texts(self) -> list[str]:
        """The text of every token, by id."""
        return [token_text(token) for token in self.tokens]

    @cached_property
    def folded_texts(self) -> list[str]:
        """The case-folded text of every token, by id."""
        return [text.casefold() for text in self.texts]

    @cached_property
    def folded_bytes(self) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        """The folded texts in UTF-8, each ended by `TOKEN_END`, and the id that each byte is in."""
        joined = bytes([TOKEN_END]).join([*map(str.encode, self.folded_texts), b""])
        folded = np.frombuffer(joined, np.uint8)
        return folded, np.cumsum(ends := folded == TOKEN_END, dtype=np.int32) - ends

    @cached_property
    def ids_by_bytes(self) -> dict[bytes, list[int]]:
        """The ids that have each byte string, which may be several. Padding is left out."""
        ids: dict[bytes, list[int]] = {}
        for token_id, token in enumerate(self.tokens):
            if token:
                ids.setdefault(token, []).append(token_id)
        return ids

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the tokens and their ids, which padding at the end does not change."""
        used = int(np.searchsorted(self.offsets, self.offsets[-1]))
        offsets = self.offsets[: used + 1].astype("<i8")
        return hashlib.sha256(self.blob + offsets.tobytes()).hexdigest()
