"""What a format's reader gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import NamedTuple

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.formats.quantised import Decoder, find_decoder
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.formats.table import FORMATS
from lmhead_tui.checkpoint.formats.weights import ListTensors, Weights
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.progress import Progress


class FixedNames(NamedTuple):
    head: str
    embedding: str


@dataclass(frozen=True)
class Checkpoint:
    weights: Weights
    config: Config
    find_decoder: Callable[[StoredTensor, Progress], Decoder]
    fixed_names: FixedNames | None = None
    """The names of the head and the embedding, in a format that uses the same for every model."""
    notes: tuple[str, ...] = ()


def open_any(source: Source, progress: Progress) -> Checkpoint:
    """Open a source's weights with the reader for their format."""
    shards = find_shards(source, progress)
    reader = import_module(f"{__package__}.{FORMATS[shards.format].reader}")
    return reader.open_checkpoint(source, shards, progress)


def with_config_json(
    list_tensors: ListTensors, source: Source, shards: Shards, progress: Progress
) -> Checkpoint:
    """Open a format that holds only named tensors, with Hugging Face's configs beside them."""
    weights = Weights(source, shards, list_tensors, progress)
    config = Config(source.json("config.json", progress)).about_head()
    return Checkpoint(weights, config, partial(find_decoder, weights, config))
