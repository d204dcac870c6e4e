"""Open a checkpoint's head without building the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lmhead_tui.cache.slots import cache_key
from lmhead_tui.checkpoint.caveats import caveats
from lmhead_tui.checkpoint.choice import Choice, choose_head, choose_in_gguf, choose_named
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import HeadFacts, Location, ReadOptions
from lmhead_tui.checkpoint.file_rows import FileRows
from lmhead_tui.checkpoint.formats import pickle_file, safetensors_file
from lmhead_tui.checkpoint.formats.quantised import Decoder, find_decoder
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.norm import final_gain
from lmhead_tui.checkpoint.roles import embedding_names, is_whole_matrix, siblings_of
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.scaled_rows import ScaledRows
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix, check_shape, fingerprint
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

__all__ = ["Head", "check_shape", "open_head"]


@dataclass(frozen=True)
class Head:
    rows: Rows
    """Dequantised, and with the final norm's gain folded in if that was asked for."""
    facts: HeadFacts
    fingerprint: Callable[[], str]
    """A versioned hash of the head's bytes as stored."""
    open_embedding: Callable[[Progress], Rows | None]
    """The input embedding, if the head is untied and has as many rows. It may download."""
    embedding_shape: Callable[[Progress], tuple[int, int] | None] = lambda progress: None
    """That of an untied input embedding as it is stored, from the headers alone."""
    matrix_key: str = ""
    """Among heads that are read from the same weights, it is equal for those of equal values."""
    span: tuple[str, int, int] | None = None
    """The path, start and stop of the stored bytes, if they lie in one stretch of a file."""


@dataclass(frozen=True)
class _Checkpoint:
    weights: Weights
    config: Config
    choose: Callable[[Progress], Choice]
    find_decoder: Callable[[StoredTensor, Progress], Decoder]
    notes: tuple[str, ...] = ()


def open_head(location: Location, options: ReadOptions, progress: Progress = silent) -> Head:
    checkpoint = _open_checkpoint(open_source(location), progress)
    weights, config = checkpoint.weights, checkpoint.config
    if options.tensor:
        choice = choose_named(weights, config, options.tensor, progress)
    else:
        choice = checkpoint.choose(progress)
    tensor = choice.tensor

    # Whatever can be refused is refused before the head is downloaded.
    decoder = checkpoint.find_decoder(tensor, progress)
    if not options.tensor and not is_whole_matrix(tensor.name):
        parts = ", ".join([tensor.name, *siblings_of(tensor.name, weights.names).values()])
        raise LmheadError(
            f"The head is stored in parts that lmhead cannot put together: {parts}. Save it as "
            "one plain matrix or, if one of these is the whole head, name it with --tensor."
        )
    _check_matrix(tensor, config)
    notes = [*checkpoint.notes, *decoder.notes]
    notes += caveats(tensor, choice.tied, weights.names, config)
    folded = final_gain(tensor, weights, config, progress) if options.fold_norm else None

    stored = tensor.open(progress)
    rows = decoder.decode(stored, progress)
    if folded:
        gain, note = folded
        rows = ScaledRows(rows, gain, (rows.shape[0], 1))
        notes.append(note)
    facts = HeadFacts(
        tensor.name, tensor.file, choice.reason, choice.tied, tensor.dtype, tuple(notes)
    )
    decoding = config.get("quantization_config"), folded[1] if folded else None
    return Head(
        rows,
        facts,
        partial(fingerprint, stored),
        partial(_open_embedding, checkpoint, tensor),
        partial(_embedding_shape, checkpoint, tensor),
        cache_key(tensor.file, tensor.name, decoding),
        stored.span if isinstance(stored, FileRows) else None,
    )


def _open_checkpoint(source: Source, progress: Progress) -> _Checkpoint:
    shards = find_shards(source, progress)
    if shards.format == "gguf":
        from lmhead_tui.checkpoint.formats.gguf_file import find_gguf_decoder, open_gguf

        weights, config = open_gguf(source, shards, progress)
        return _Checkpoint(
            weights,
            config,
            partial(choose_in_gguf, weights),
            lambda tensor, progress: find_gguf_decoder(tensor, weights, progress),
        )
    reader = safetensors_file if shards.format == "safetensors" else pickle_file
    weights = Weights(source, shards, reader.list_tensors, progress)
    config = Config(source.json("config.json", progress)).about_head()
    base_model, notes = None, []
    if shards.files[0].startswith("adapter_model"):
        named = source.json("adapter_config.json", progress).get("base_model_name_or_path")
        base_model = str(named or "which adapter_config.json does not name")
    elif "adapter_config.json" in source.names:
        notes.append("The adapter that lies beside these weights is left out.")
    return _Checkpoint(
        weights,
        config,
        partial(choose_head, weights, config, base_model),
        lambda tensor, progress: find_decoder(tensor, weights, config, progress),
        tuple(notes),
    )


def _check_matrix(tensor: StoredTensor, config: Config) -> None:
    if len(tensor.shape) != 2:
        raise LmheadError(
            f"{tensor.name} has the shape {list(tensor.shape)}, so it is not a matrix with a row "
            "for each token. Name the head with --tensor; if this is it, and it was saved from a "
            "sharded training run, gather the weights and save it again."
        )
    rows, columns = tensor.shape
    if rows < columns and (columns == config.vocab_size or tensor.name.endswith(("W_U", "kernel"))):
        raise LmheadError(
            f"{tensor.name} is {rows:,} x {columns:,}, with a column for each token. "
            "Save it transposed, with a row for each token."
        )
    check_shape(rows, columns)


def _find_embedding(
    checkpoint: _Checkpoint, head: StoredTensor, progress: Progress
) -> tuple[StoredTensor, Decoder] | None:
    names = embedding_names(checkpoint.weights.names)
    if len(names) != 1 or head.name in names:
        return None
    try:
        tensor = checkpoint.weights.tensor(names[0], progress)
        decoder = checkpoint.find_decoder(tensor, progress)
        _check_matrix(tensor, checkpoint.config)
    except LmheadError:  # It is packed, or in a shard that the user did not copy.
        return None
    return tensor, decoder


def _embedding_shape(
    checkpoint: _Checkpoint, head: StoredTensor, progress: Progress
) -> tuple[int, int] | None:
    found = _find_embedding(checkpoint, head, progress)
    return as_matrix(found[0].shape) if found else None


def _open_embedding(checkpoint: _Checkpoint, head: StoredTensor, progress: Progress) -> Rows | None:
    found = _find_embedding(checkpoint, head, progress)
    if not found or found[0].shape[0] != head.shape[0]:
        return None
    tensor, decoder = found
    return decoder.decode(tensor.open(progress), progress)
