"""Tokenizers with no tokenizer.json, which transformers converts.

It alone knows how each family numbers its pieces: XLM-R's ids are SentencePiece's plus one.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.limits import MAX_TOKENIZER_BYTES
from lmhead_tui.checkpoint.names import is_settings, is_vocabulary
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import quiet_transformers, shared_setting
from lmhead_tui.progress import Progress

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The class that takes tokenizer.json as it is, in transformers 4 and 5 alike."""
_REMEDY = "Name another copy of the tokenizer with --tokenizer."
_GUESSED = (
    "No config names the tokenizer's class, so its special tokens and its way of splitting text "
    "are taken to be the usual ones for its format."
)
_MAX_VOCABULARY_BYTES = 1 << 26  # Anything larger is another framework's weights.
_OTHER_SUFFIX = re.compile(r"\.model\.v\w+$")  # Mistral's, which transformers does not know.
_CLASS_KEYS = (("tokenizer_config.json", "tokenizer_class"), ("config.json", "model_type"))


def convert_tokenizer(
    source: Source, chosen: str | None, alone: bool, trust_remote_code: bool, progress: Progress
) -> tuple[Any, tuple[str, ...]]:
    """A transformers tokenizer, and notes. `chosen` is the one vocabulary file to use.

    It is `alone` when there is no head whose rows its ids have to match.
    """
    vocabularies = list(filter(is_vocabulary, source.names))
    # A vocab.json is only half of a tokenizer, and may have a SentencePiece file for the other.
    vocabularies = [chosen] if chosen and chosen != "vocab.json" else vocabularies
    # The configs beside a file that has been renamed are not about it.
    renamed = chosen is not None and not is_vocabulary(chosen)
    own_code = not renamed and has_code(source, progress)
    if own_code and not trust_remote_code:
        raise LmheadError(
            f"The tokenizer of {source.label} is code that comes with the model. Read that code, "
            "then run it with --trust-remote-code, or name another tokenizer with --tokenizer."
        )
    if not vocabularies and not own_code:
        raise LmheadError(f"{source.label} holds no tokenizer. Name one with --tokenizer.")

    described = not renamed and (
        own_code or any(source.json(file, progress).get(key) for file, key in _CLASS_KEYS)
    )
    wanted = [*vocabularies, *(() if renamed else filter(is_settings, source.names))]
    if own_code:
        wanted += _files_for_code(source, progress)
    paths = {name: source.whole(name, progress) for name in wanted}
    for name in paths:
        source.check_size(name, MAX_TOKENIZER_BYTES, progress)
    progress("Converting the tokenizer", 0, 0)
    # A folder of its own holds only what may be read, under the names that transformers expects.
    with TemporaryDirectory() as temporary, _converting(source):
        folder = Path(temporary)
        for name, path in paths.items():
            usual = renamed or (bool(_OTHER_SUFFIX.search(name)) and not own_code)
            shutil.copyfile(path, folder / ("tokenizer.model" if usual else name))
        tokenizer = _load(folder, own_code) if described else _guess(folder, source, alone)
    # Where it finds no file that it knows, transformers builds a tokenizer of special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise LmheadError(
            f"The config of {source.label} asks for a {type(tokenizer).__name__}, which does not "
            f"read {', '.join(vocabularies)}. {_REMEDY}"
        )
    return tokenizer, () if described else (_GUESSED,)


def is_library_fault(error: BaseException) -> bool:
    """Tell a fault from an interruption. A panic of the tokenizers library is no Exception."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def has_code(source: Source, progress: Progress) -> bool:
    """Whether the tokenizer's class is code that comes with the model."""
    return is_python_code(source.json("tokenizer_config.json", progress))


def is_python_code(tokenizer_config: Mapping[str, Any]) -> bool:
    """Tell whether a config names custom tokenizer code, whose files lmhead cannot rewrite."""
    auto_map = tokenizer_config.get("auto_map")
    return "AutoTokenizer" in auto_map if isinstance(auto_map, dict) else bool(auto_map)


def _files_for_code(source: Source, progress: Progress) -> list[str]:
    """A model's own code may read its vocabulary from a file of any name."""
    others = [name for name in source.names if not is_weights(name)]
    return [name for name in others if source.size(name, progress) <= _MAX_VOCABULARY_BYTES]


def _load(folder: Path, own_code: bool) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, trust_remote_code=own_code)


def _guess(folder: Path, source: Source, alone: bool) -> Any:
    """Load a tokenizer whose config names no class, by the names of its files."""
    from sentencepiece import SentencePieceProcessor
    from transformers import BertTokenizer, GPT2Tokenizer, TokenizersBackend

    if (folder / "sentencepiece.bpe.model").exists() and not alone:
        raise LmheadError(
            f"{source.describe('sentencepiece.bpe.model')} comes from fairseq, whose models number "
            f"its pieces in different ways, and no config.json says which this is. {_REMEDY}"
        )
    if paths := sorted(folder.glob("*.model")):
        model = SentencePieceProcessor(str(paths[0]))
        opening: dict[str, Any] = {}
        if model.bos_id() >= 0:
            opening = {"bos_token": model.id_to_piece(model.bos_id()), "add_bos_token": True}
        return TokenizersBackend.from_pretrained(folder, vocab_file=str(paths[0]), **opening)
    if (folder / "vocab.txt").exists():
        words = (folder / "vocab.txt").read_text("utf-8").split()
        cased = any(word[0].isupper() and word.isascii() for word in words)
        return BertTokenizer.from_pretrained(folder, do_lower_case=not cased)
    return GPT2Tokenizer.from_pretrained(folder)


@contextmanager
def _converting(source: Source) -> Iterator[None]:
    try:
        with quiet_transformers(), _no_tiktoken_cache():
            yield
    except LmheadError:
        raise
    except Exception as error:  # A damaged file, or a model's own code, can raise anything.
        # Other errors may quote a token.
        cause = error if isinstance(error, ImportError | OSError) else type(error).__name__
        raise LmheadError(
            f"transformers cannot load the tokenizer of {source.label} ({cause}). Check that its "
            f"files are complete. {_REMEDY}"
        ) from error


@shared_setting
def _no_tiktoken_cache() -> Iterator[None]:
    """Turn off tiktoken's cache, which would keep a copy of each file that it reads."""
    ours = "TIKTOKEN_CACHE_DIR" not in os.environ
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", "")
    try:
        yield
    finally:
        if ours:
            del os.environ["TIKTOKEN_CACHE_DIR"]
