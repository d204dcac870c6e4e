"""A model's tokenizer as transformers loads it, which is not always what tokenizer.json says."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.tokenizer.converted import has_code, is_library_fault
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence, NotApplicableError
from lmhead_tui.features.diagnose.once import once
from lmhead_tui.features.diagnose.stored_weights import is_for_transformers
from lmhead_tui.inference.runner import shared_prefix
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TOKENIZER_JSON, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
PROSE = "She said that Anna would walk to the market in London before it began to rain"
"""Words alone, which every kind of tokenizer gives back."""
ORDINARY_TEXTS = (
    PROSE,
    "It's 12 miles away, isn't it? They left in 1998, and paid $2,450.",
    "The first line ends here.\nThe second one follows.\n\nA new paragraph starts.",
)
UNUSUAL_TEXTS = (
    "def total(items):\n    return sum(item.cost for item in items)\r\n\tpass",
    "Naïve café, Größe, señor, привет, γειά, مرحبا, नमस्ते, 你好，世界, こんにちは, 안녕 🙂",
    "Totals:   1234567   0.5e-3  (x**2) -> [a_b] #tag https://example.org/?q=1",
)
_SAMPLED_TOKENS, _SHOWN_TOKENS = 2000, 4


class TokenizerLoadError(LmheadError):
    """transformers cannot load the tokenizer. The text may quote a token."""


@dataclass(frozen=True)
class Codec:
    """One way to read a tokenizer's files: transformers', or tokenizer.json's own."""

    encode: Callable[[str], list[int]]
    """This encodes text, and adds no special tokens."""
    frame: Callable[[str], list[int]]
    """This encodes text, with the special tokens that the tokenizer adds by default."""
    decode: Callable[[list[int]], str]
    backend: "Tokenizer | None"
    """What does the work, unless that is written in Python."""

    @classmethod
    def of_file(cls, encoder: "Tokenizer") -> Self:
        """Read text as the tokenizers library does."""
        return cls(
            _or_empty(lambda text: encoder.encode(text, add_special_tokens=False).ids),
            _or_empty(lambda text: encoder.encode(text).ids),
            partial(encoder.decode, skip_special_tokens=False),
            encoder,
        )

    @classmethod
    def of_transformers(cls, tokenizer: Any) -> Self:
        """Read text as this transformers tokenizer does."""
        return cls(
            _or_empty(partial(tokenizer.encode, add_special_tokens=False, verbose=False)),
            _or_empty(partial(tokenizer.encode, verbose=False)),
            partial(tokenizer.decode, clean_up_tokenization_spaces=False),
            getattr(tokenizer, "backend_tokenizer", None),
        )

    def is_like(self, other: Self) -> bool:
        """Whether the two are sure to encode every text alike."""
        mine, theirs = self.backend, other.backend
        return bool(mine and theirs and mine.to_str() == theirs.to_str())

    def round_trip(self, text: str) -> str:
        """Return the text as it comes back from its ids."""
        return self.decode(self.encode(text))


def _or_empty(encode: Callable[[str], list[int]]) -> Callable[[str], list[int]]:
    def tried(text: str) -> list[int]:
        with suppress(Exception):  # The library raises nothing more exact for an unknown character.
            return encode(text)
        return []

    return tried


def continues_text(evidence: Evidence) -> bool:
    """Whether the config names a causal architecture, and not an encoder or a translator."""
    named = str(evidence.known_settings.config.settings.get("architectures"))
    return "ForCausalLM" in named or "LMHeadModel" in named


def is_loaded_by_transformers(evidence: Evidence) -> bool:
    """Whether transformers loads this tokenizer: not for GGUF, a bare head or a lone file."""
    source, progress = evidence.origin.source, evidence.progress
    if not (source.is_whole and evidence.origin.has_weights) or evidence.known_settings.gguf:
        return False
    is_one_file = evidence.origin.options.tokenizer and source.tokenizer_files.chosen
    return not is_one_file and is_for_transformers(source.files, progress)


@once
def loaded_tokenizer(evidence: Evidence) -> Any:
    """Return what AutoTokenizer gives, which is slow. Raises `TokenizerLoadError`."""
    if not is_loaded_by_transformers(evidence):
        raise NotApplicableError("transformers does not load this tokenizer.")
    from transformers import AutoTokenizer

    files = evidence.origin.source.tokenizer_files
    trusted = evidence.origin.options.trust_remote_code
    for name in files.names:
        if names.is_companion(name) or (trusted and name.endswith(".py")):
            files.path(name, evidence.progress)  # From the Hub, this fetches it.
    try:
        with quiet_transformers():
            return AutoTokenizer.from_pretrained(files.folder, trust_remote_code=trusted)
    except ImportError as error:
        raise CannotCheckError("The tokenizer needs a package that is not installed.") from error
    except BaseException as error:
        if not is_library_fault(error):
            raise
        if has_code(files, evidence.progress) and not trusted:
            raise CannotCheckError(
                "The tokenizer is code that comes with the model. Read it, then give "
                "--trust-remote-code."
            ) from error
        raise TokenizerLoadError(" ".join(str(error).split()) or type(error).__name__) from error


def file_codec(evidence: Evidence) -> Codec | None:
    """Return the codec of the tokenizer's own file, or None if its tokens can only be listed."""
    encoder = evidence.tokenizer.encoder
    return Codec.of_file(encoder) if encoder else None


def users_codec(evidence: Evidence) -> Codec:
    """Return the codec that the model's users get, which is transformers' wherever it applies."""
    if is_loaded_by_transformers(evidence):
        try:
            return Codec.of_transformers(loaded_tokenizer(evidence))
        except TokenizerLoadError as error:
            raise CannotCheckError("transformers cannot load the tokenizer.") from error
    if evidence.known_settings.gguf or not (codec := file_codec(evidence)):
        raise NotApplicableError("Only its own engine can encode text with this tokenizer.")
    return codec


def first_difference(encodings: Mapping[str, tuple[Evidence, list[int]]]) -> tuple[str, ...]:
    """Return a line for each labelled encoding of one text, from where they part."""
    at = len(shared_prefix([ids for _, ids in encodings.values()]))
    return tuple(
        f"{label}: {evidence.names(ids[at : at + _SHOWN_TOKENS]) or 'nothing'}"
        for label, (evidence, ids) in encodings.items()
    )


def sampled_words(vocabulary: Vocabulary) -> dict[int, str]:
    """Return tokens that are a space and a word, by id, from all over the vocabulary."""
    learned = np.flatnonzero(vocabulary.is_kind("text", "unreachable") & ~vocabulary.added)
    sample = learned[:: len(learned) // _SAMPLED_TOKENS + 1].tolist()
    tokens = ((one, vocabulary.bytes_of(one)) for one in sample)
    return {one: text.decode() for one, text in tokens if text[:1] == b" " and text[1:].isalpha()}
