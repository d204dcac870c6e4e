"""Tell a tokenizer's file by its first bytes, since people save them under any name."""

import posixpath
import re
from typing import Literal

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.hub.refs import split_hub_name
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.progress import Progress, silent

TokenizerFormat = Literal["json", "tiktoken", "sentencepiece"]

_OPENING_BYTES = 1 << 16
_BOM = rb"(\xef\xbb\xbf)?"
_OPENINGS: dict[TokenizerFormat, re.Pattern[bytes]] = {
    # The keys of a tokenizer.json or a tekken file, which tell them from a config.
    "json": re.compile(
        _BOM + rb'\s*\{\s*(?=").*"(added_tokens"\s*:\s*\[|(pre_tokenizer|merges|token_bytes)"\s*:'
        rb'|default_num_special_tokens"|vocab"\s*:\s*[\[{])',
        re.DOTALL,
    ),
    "tiktoken": re.compile(_BOM + rb"\s*([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[\w+/=]{2}[ \t]+\d+\s"),
    # Protobuf: the list of pieces, the first piece's text, and the tag of its score.
    "sentencepiece": re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7f][^\x15]{1,127}\x15"),
}
_GGUF_WITHOUT_TENSORS = re.compile(rb"GGUF....\x00{8}", re.DOTALL)


def tokenizer_format(source: Source, file: str, progress: Progress) -> TokenizerFormat | None:
    """Name the tokenizer format that a file's first bytes show, or return None."""
    if not source.is_here(file) and is_weights(file):
        return None  # Not worth a request to the Hub.
    if names.is_companion(file):
        source.whole(file, progress)  # From the Hub it comes once, and not first in part.
    opening = source.read(file, 0, _OPENING_BYTES, progress)
    return next((name for name, pattern in _OPENINGS.items() if pattern.match(opening)), None)


def is_tokenizer_alone(location: Location, progress: Progress = silent) -> bool:
    """Whether the user named a tokenizer's file. A folder never counts, even without weights."""
    if location.revision and names.suffix_of(location.name) != ".gguf":
        return names.is_vocabulary(posixpath.basename(split_hub_name(location.name)[1]))
    source = open_source(location)
    if not (file := source.chosen):
        return False
    if tokenizer_format(source, file, progress):
        return True
    opening = source.read(file, 0, _OPENING_BYTES, progress)
    if not _GGUF_WITHOUT_TENSORS.match(opening):
        # A vocab.json or vocab.txt has no mark of its own, and a damaged tokenizer has lost it.
        return names.is_vocabulary(file) and not opening.startswith(b"GGUF")
    from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header

    # The first part of a split model may hold only the metadata.
    return not read_gguf_header(source, file, progress).metadata.get("split.tensors.count")
