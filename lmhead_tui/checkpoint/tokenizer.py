"""Load the tokenizer that goes with a checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tokenizers import Tokenizer

from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.build import TokenList, build_vocabulary
from lmhead_tui.vocabulary.table import Vocabulary


@dataclass(frozen=True)
class TokenizerSource:
    encoder: Tokenizer | None
    list_tokens: Callable[[int], TokenList]
    notes: tuple[str, ...] = ()

    def vocabulary(self, rows: int) -> tuple[Vocabulary, tuple[str, ...]]:
        vocabulary, notes = build_vocabulary(self.list_tokens(rows), self.encoder, rows)
        return vocabulary, (*self.notes, *notes)


def load_tokenizer(
    location: Location, options: ReadOptions, progress: Progress = silent
) -> TokenizerSource:
    source = open_source(locate(options.tokenizer) if options.tokenizer else location)
    if "tokenizer.json" not in source.names:
        raise LmheadError(f"{source.label} holds no tokenizer. Name one with --tokenizer.")
    return _from_encoder(Tokenizer.from_file(str(source.whole("tokenizer.json", progress))))


def from_memory(tokenizer: object) -> TokenizerSource:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not isinstance(backend, Tokenizer):
        raise LmheadError("The tokenizer must be a tokenizers.Tokenizer or a transformers one.")
    return _from_encoder(Tokenizer.from_str(backend.to_str()))


def _from_encoder(encoder: Tokenizer) -> TokenizerSource:
    encoder.no_padding()
    encoder.no_truncation()
    return TokenizerSource(encoder, partial(TokenList.of, encoder))
