"""From a tokenizer to one token, and one kind, for each row of the head."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tokenizers import AddedToken, Tokenizer

from lmhead_tui.vocabulary.spelling import Spelling
from lmhead_tui.vocabulary.table import Kind, Vocabulary
from lmhead_tui.vocabulary.unreachable import find_unreachable


@dataclass(frozen=True)
class TokenList:
    """A tokenizer's tokens by id, with None where an id has no token."""

    tokens: Sequence[bytes | None]
    special: Collection[int]
    beyond: int = 0
    """How many more tokens have ids past the end of the list."""
    added: Collection[int] = ()

    @classmethod
    def of(cls, encoder: Tokenizer, rows: int) -> Self:
        """List the tokens of a fast tokenizer, for a head with this many rows."""
        spelling, model = Spelling.of(encoder), encoder.model
        pieces = map(model.id_to_token, range(rows))
        tokens = [None if piece is None else spelling.bytes_of(piece) for piece in pieces]
        beyond = encoder.get_vocab_size(with_added_tokens=False) - rows + tokens.count(None)
        special = set()
        for token_id, added in encoder.get_added_tokens_decoder().items():
            in_model = model.id_to_token(token_id) is not None
            if token_id >= rows:
                beyond += not in_model
            # Gemma lists its runs of spaces, spelled in metaspaces, as added tokens too.
            elif not in_model or added.content.strip(spelling.metaspace):
                tokens[token_id] = added.content.encode()
            if added.special:
                special.add(token_id)
        unknown = getattr(model, "unk_token", None)
        if unknown and (token_id := model.token_to_id(unknown)) is not None and token_id < rows:
            tokens[token_id] = unknown.encode()
            special.add(token_id)
        return cls(tokens, special, max(0, beyond), set(encoder.get_added_tokens_decoder()))

    @classmethod
    def of_pieces(
        cls,
        ids: Mapping[str, int] | Mapping[str | bytes, int],
        added: Mapping[int, AddedToken],
        special: Collection[int],
        rows: int,
    ) -> Self:
        """List the tokens of a tokenizer that gives its pieces, but not how they spell bytes."""
        pieces = {token_id: piece for piece, token_id in ids.items() if token_id not in added}
        texts = [piece for piece in pieces.values() if isinstance(piece, str)]
        if sorted(texts) == list(map(chr, range(256))):  # ByT5 names a byte by its code point.
            pieces = {i: str(piece).encode("latin-1") for i, piece in pieces.items()}
        spelling = Spelling.guess(texts)
        tokens = {
            token_id: piece if isinstance(piece, bytes) else spelling.bytes_of(piece)
            for token_id, piece in pieces.items()
        } | {token_id: token.content.encode() for token_id, token in added.items()}
        return cls(
            list(map(tokens.get, range(rows))),
            {*special, *(token_id for token_id, token in added.items() if token.special)},
            sum(token_id >= rows for token_id in tokens),
            set(added),
        )


def build_vocabulary(
    listed: TokenList, encoder: Tokenizer | None, rows: int
) -> tuple[Vocabulary, tuple[str, ...]]:
    """The vocabulary of a head with this many rows, and notes for the user."""
    tokens = [*listed.tokens[:rows], *[None] * (rows - len(listed.tokens))]
    kinds: list[Kind] = ["text"] * rows
    texts = {}
    for token_id, token in enumerate(tokens):
        if token is None:
            kinds[token_id] = "padding"
        elif token_id in listed.special:
            kinds[token_id] = "special"
        else:
            try:
                texts[token_id] = token.decode()
            except UnicodeDecodeError:
                kinds[token_id] = "byte"

    notes = []
    if encoder is None:
        notes.append("Unreachable tokens were not looked for: this tokenizer cannot encode text.")
    else:
        for token_id in find_unreachable(encoder, Spelling.of(encoder), texts):
            kinds[token_id] = "unreachable"
    if dropped := listed.beyond + sum(token is not None for token in listed.tokens[rows:]):
        notes.append(
            f"The head has no row for {dropped:,} of the tokenizer's tokens, which are dropped."
        )
    if (padding := tokens.count(None)) * 4 > rows:
        notes.append(
            f"{padding:,} of the head's {rows:,} rows have no token. If this is not the model's "
            "own tokenizer, name that with --tokenizer."
        )
    spelled = [token or b"" for token in tokens]
    return Vocabulary.from_tokens(spelled, kinds, listed.added), tuple(notes)
