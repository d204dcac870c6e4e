"""From a tokenizer to one token, and one kind, for each row of the head."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from tokenizers import Tokenizer

from lmhead_tui.vocabulary.reach import find_unreachable
from lmhead_tui.vocabulary.spelling import Spelling
from lmhead_tui.vocabulary.table import Kind, Vocabulary


@dataclass(frozen=True)
class TokenList:
    """A tokenizer's tokens by id, with None where an id has no token."""

    tokens: Sequence[bytes | None]
    special: Collection[int]
    beyond: int = 0
    """How many more tokens have ids past the end of the list."""

    @classmethod
    def of(cls, encoder: Tokenizer, rows: int) -> Self:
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
        return cls(tokens, special, max(0, beyond))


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
        notes.append("Unreachable tokens were not looked for, since no encoder could be built.")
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
    return Vocabulary.from_tokens([token or b"" for token in tokens], kinds), tuple(notes)
