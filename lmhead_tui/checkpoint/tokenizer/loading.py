"""Load the tokenizer that goes with a checkpoint."""

import codecs
import fnmatch
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tokenizers import AddedToken, Tokenizer, models

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.limits import MAX_ROWS, MAX_TOKENIZER_BYTES
from lmhead_tui.checkpoint.locate import locate_tokenizer
from lmhead_tui.checkpoint.source import Source, open_tokenizer_source
from lmhead_tui.checkpoint.tokenizer.converted import convert_tokenizer, has_code, is_library_fault
from lmhead_tui.checkpoint.tokenizer.detection import is_tokenizer_alone, tokenizer_format
from lmhead_tui.checkpoint.tokenizer.named_tokens import add_named_tokens, numbered_tokens
from lmhead_tui.checkpoint.tokenizer.ranked import read_tekken, read_tiktoken
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.build import TokenList, build_vocabulary
from lmhead_tui.vocabulary.table import Vocabulary


@dataclass(frozen=True)
class TokenizerSource:
    encoder: Tokenizer | None
    """None where the tokens can be listed, but text cannot be encoded."""
    list_tokens: Callable[[int], TokenList]
    count_ids: Callable[[], int]
    """One more than the highest id."""
    notes: tuple[str, ...] = ()

    def vocabulary(self, rows: int | None) -> tuple[Vocabulary, tuple[str, ...]]:
        """Return a token for each of a head's rows, or for each id with no head, and notes."""
        if rows is None:
            rows = self.count_ids()
            if not 0 < rows <= MAX_ROWS:
                raise LmheadError(
                    f"The tokenizer has {rows:,} ids, and lmhead reads from 1 to {MAX_ROWS:,}. "
                    "Check that it is a language model's tokenizer."
                )
        vocabulary, notes = build_vocabulary(self.list_tokens(rows), self.encoder, rows)
        return vocabulary, (*self.notes, *notes)


def load_tokenizer(
    location: Location, options: ReadOptions, progress: Progress = silent
) -> TokenizerSource:
    """Load the tokenizer that --tokenizer names, or else the model's own."""
    location = locate_tokenizer(options.tokenizer) if options.tokenizer else location
    source = open_tokenizer_source(location)
    named = source.chosen if is_tokenizer_alone(location, progress) else None
    if gguf_file := _gguf_file(source, named, bool(options.tokenizer), progress):
        from lmhead_tui.checkpoint.tokenizer.gguf import read_gguf_tokenizer

        listed, encoder = read_gguf_tokenizer(source, gguf_file, progress)
        return TokenizerSource(encoder, lambda rows: listed, lambda: len(listed.tokens))
    file = named or _own_file(source)
    found = tokenizer_format(source, file, progress) if file else None
    if file and (found == "json" or (not found and _is_named_like_json(file))):
        return _from_json(source, file, progress)
    # A model's own code may number the ranks in its own way, so only a named file overrules it.
    by_code = (options.trust_remote_code or not named) and has_code(source, progress)
    if file and found == "tiktoken" and not by_code:
        added = numbered_tokens(source.json("tokenizer_config.json", progress))
        with _parsing(source, file):
            encoder, note = read_tiktoken(_content(source, file, progress), added)
        add_named_tokens(encoder, source, progress)
        return replace(_from_encoder(encoder), notes=(note,))
    alone = bool(named) and not options.tokenizer
    tokenizer, notes = convert_tokenizer(source, named, alone, options.trust_remote_code, progress)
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
    return TokenizerSource(
        None,
        partial(TokenList.of_pieces, pieces, added, special_ids),
        lambda: max([*pieces.values(), *added], default=-1) + 1,
    )


def _gguf_file(
    source: Source, named: str | None, overriding: bool, progress: Progress
) -> str | None:
    """A GGUF model has its own vocabulary, whatever else lies in its folder."""
    if named:
        return named if source.read(named, 0, 4, progress) == b"GGUF" else None
    if source.chosen:
        if names.is_settings(source.chosen) or source.chosen.endswith(names.INDEX_SUFFIX):
            return None
    elif ".gguf" not in map(names.suffix_of, source.names) or (
        overriding and any(map(names.is_vocabulary, source.names))
    ):
        return None
    shards = find_shards(source, progress)
    return shards.files[0] if shards.format == "gguf" else None


def _own_file(source: Source) -> str | None:
    """The file of a folder's tokenizer, if it is one that may need no conversion."""
    vocabularies = [name for name in source.names if names.is_vocabulary(name)]
    for pattern in ("tokenizer.json", "tekken*.json", "tokenizer.model*", "*tiktoken*", "*.model"):
        if found := fnmatch.filter(vocabularies, pattern):
            return found[0]
    return None


def _is_named_like_json(file: str) -> bool:
    return names.suffix_of(file) == ".json" and file != "vocab.json"


def _from_json(source: Source, file: str, progress: Progress) -> TokenizerSource:
    content = _content(source, file, progress).removeprefix(codecs.BOM_UTF8)
    with _parsing(source, file):
        tekken = b'"default_num_special_tokens"' in content
        encoder = read_tekken(json.loads(content)) if tekken else Tokenizer.from_buffer(content)
    add_named_tokens(encoder, source, progress)
    return _from_encoder(encoder)


def _content(source: Source, file: str, progress: Progress) -> bytes:
    return source.content(file, MAX_TOKENIZER_BYTES, progress)


@contextmanager
def _parsing(source: Source, file: str) -> Iterator[None]:
    try:
        yield
    except LmheadError:
        raise
    except BaseException as error:
        if not is_library_fault(error):
            raise
        # The library's own message may quote a token.
        raise source.damaged(file, "is cut off, or is not a valid tokenizer") from error


def _from_encoder(encoder: Tokenizer) -> TokenizerSource:
    encoder.no_padding()
    encoder.no_truncation()
    if isinstance(encoder.model, models.BPE):
        encoder.model.dropout = None
    return TokenizerSource(encoder, partial(TokenList.of, encoder), partial(_count_ids, encoder))


def _count_ids(encoder: Tokenizer) -> int:
    size = encoder.get_vocab_size(with_added_tokens=False)
    ids = [size - 1, *encoder.get_added_tokens_decoder()]
    # Copying the whole mapping is slow, and only ids with gaps can go past the size.
    if None in map(encoder.model.id_to_token, range(size)):
        ids += encoder.get_vocab(with_added_tokens=False).values()
    return max(ids) + 1
