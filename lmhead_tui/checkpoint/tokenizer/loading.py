"""Load the tokenizer that goes with a checkpoint."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tokenizers import AddedToken, Tokenizer, models

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.source import Source, open_source, reading
from lmhead_tui.checkpoint.tokenizer.converted import convert_tokenizer
from lmhead_tui.checkpoint.tokenizer.named_tokens import add_named_tokens
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.build import TokenList, build_vocabulary
from lmhead_tui.vocabulary.table import Vocabulary


@dataclass(frozen=True)
class TokenizerSource:
    encoder: Tokenizer | None
    """None where the tokens can be listed, but text cannot be encoded."""
    list_tokens: Callable[[int], TokenList]
    notes: tuple[str, ...] = ()

    def vocabulary(self, rows: int) -> tuple[Vocabulary, tuple[str, ...]]:
        """One token for each of a head's rows, and notes for the user."""
        vocabulary, notes = build_vocabulary(self.list_tokens(rows), self.encoder, rows)
        return vocabulary, (*self.notes, *notes)


def load_tokenizer(
    location: Location, options: ReadOptions, progress: Progress = silent
) -> TokenizerSource:
    source = open_source(locate(options.tokenizer) if options.tokenizer else location)
    chosen = source.chosen if options.tokenizer else None
    if chosen and names.is_tokenizer_json(chosen):
        return _from_json(source, chosen, progress)
    if not (chosen and names.is_vocabulary(chosen)):
        chosen = None
        if file := _gguf_file(source, bool(options.tokenizer), progress):
            from lmhead_tui.checkpoint.tokenizer.gguf import read_gguf_tokenizer

            listed, encoder = read_gguf_tokenizer(source, file, progress)
            return TokenizerSource(encoder, lambda rows: listed)
        if "tokenizer.json" in source.names:
            return _from_json(source, "tokenizer.json", progress)
    tokenizer, notes = convert_tokenizer(source, chosen, options.trust_remote_code, progress)
    return replace(from_memory(tokenizer), notes=notes)


def from_memory(tokenizer: Any) -> TokenizerSource:
    """A tokenizer of transformers, tokenizers or tiktoken, which is left as it is."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if isinstance(backend, Tokenizer):
        try:
            return _from_encoder(Tokenizer.from_str(backend.to_str()))
        except Exception:  # noqa: BLE001  A step written in Python cannot be copied.
            pieces = backend.get_vocab()
            added = backend.get_added_tokens_decoder()
    elif hasattr(tokenizer, "get_vocab"):
        pieces, added = tokenizer.get_vocab(), getattr(tokenizer, "added_tokens_decoder", {})
    elif hasattr(tokenizer, "token_byte_values"):
        special = tokenizer.special_tokens_set
        pieces = {
            piece: tokenizer.encode_single_token(piece)
            for piece in (*tokenizer.token_byte_values(), *special)
        }
        added = {pieces[piece]: AddedToken(piece, special=True) for piece in special}
    else:
        raise LmheadError(
            f"A {type(tokenizer).__name__} is not a tokenizer that lmhead reads. Give one of "
            "transformers, tokenizers or tiktoken."
        )
    special_ids = getattr(tokenizer, "all_special_ids", ())
    return TokenizerSource(None, partial(TokenList.of_pieces, pieces, added, special_ids))


def _gguf_file(source: Source, overriding: bool, progress: Progress) -> str | None:
    """A GGUF model has its own vocabulary, whatever else lies in its folder."""
    if source.chosen:
        if names.is_companion(source.chosen):
            return None
    elif ".gguf" not in map(names.suffix_of, source.names) or (
        overriding and any(map(names.is_vocabulary, source.names))
    ):
        return None
    shards = find_shards(source, progress)
    return shards.files[0] if shards.format == "gguf" else None


def _from_json(source: Source, file: str, progress: Progress) -> TokenizerSource:
    path = source.whole(file, progress)
    with reading(path):
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        encoder = Tokenizer.from_buffer(content)
    except BaseException as error:
        # The library panics on some faults, and its messages may quote a token.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise source.damaged(file, "is cut off, or is not a valid tokenizer") from error
    add_named_tokens(encoder, source, progress)
    return _from_encoder(encoder)


def _from_encoder(encoder: Tokenizer) -> TokenizerSource:
    encoder.no_padding()
    encoder.no_truncation()
    if isinstance(encoder.model, models.BPE):
        encoder.model.dropout = None
    return TokenizerSource(encoder, partial(TokenList.of, encoder))
