"""Open a checkpoint's head without building the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from lmhead_tui.cache.slots import cache_key
from lmhead_tui.checkpoint.caveats import caveats
from lmhead_tui.checkpoint.choice import choose_head, choose_named
from lmhead_tui.checkpoint.embedding import InputEmbedding
from lmhead_tui.checkpoint.facts import HeadFacts, Location, ReadOptions
from lmhead_tui.checkpoint.file_rows import FileRows
from lmhead_tui.checkpoint.formats.opened import Checkpoint, open_any
from lmhead_tui.checkpoint.formats.ranks import refuse_first_rank
from lmhead_tui.checkpoint.norm import final_gain
from lmhead_tui.checkpoint.roles import is_whole_matrix, siblings_of
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.scaled_rows import ScaledRows
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.checkpoint.stored import check_matrix, fingerprint
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent


@dataclass(frozen=True)
class Head:
    rows: Rows
    """The rows, dequantised, and with the final norm's gain folded in if that was asked for."""
    facts: HeadFacts
    fingerprint: Callable[[], str]
    """A versioned hash of the head's bytes as stored."""
    open_embedding: Callable[[Progress], Rows | None]
    """An untied input embedding, cut to the head's number of rows. It may download."""
    embedding_shape: Callable[[Progress], tuple[int, int] | None] = lambda progress: None
    """Gives the stored shape of an untied input embedding, from the headers alone."""
    embedding_notes: Callable[[Progress], tuple[str, ...]] = lambda progress: ()
    """Why an untied input embedding that is stored cannot be opened."""
    matrix_key: str = ""
    """A key that is equal for two heads of the same weights if their values are equal."""
    span: tuple[str, int, int] | None = None
    """The path, start and stop of the stored bytes, if they lie in one stretch of a file."""
    gain: torch.Tensor | None = None
    """(1, d) the final norm's gain, if it is folded into `rows`."""


def open_head(location: Location, options: ReadOptions, progress: Progress = silent) -> Head:
    """Open the head that is stored at a location."""
    source = open_source(location)
    return read_head(source, open_any(source, progress), options, progress)


def read_head(
    source: Source, checkpoint: Checkpoint, options: ReadOptions, progress: Progress
) -> Head:
    """Choose the head among a checkpoint's tensors, and open it."""
    weights, config = checkpoint.weights, checkpoint.config
    if options.tensor:
        choice = choose_named(weights, config, options.tensor, progress)
    else:
        choice = choose_head(checkpoint, progress)
    tensor = choice.tensor

    # Whatever can be refused is refused before the head is downloaded.
    decoder = checkpoint.find_decoder(tensor, progress)
    if not options.tensor and not is_whole_matrix(tensor.name):
        parts = ", ".join([tensor.name, *siblings_of(tensor.name, weights.names).values()])
        raise LmheadError(
            f"The head is stored in parts that lmhead cannot put together: {parts}. Save it as "
            "one plain matrix or, if one of these is the whole head, name it with --tensor."
        )
    check_matrix(tensor, config)
    if (config.vocab_size or 0) > 1.5 * tensor.shape[0]:
        refuse_first_rank(source, tensor.file)
    notes = [*checkpoint.notes, *decoder.notes]
    notes += caveats(tensor, weights.names, config)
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
    embedding = InputEmbedding(checkpoint, tensor)
    return Head(
        rows,
        facts,
        partial(fingerprint, stored),
        embedding.open,
        embedding.shape,
        embedding.notes,
        cache_key(tensor.file, tensor.name, decoding),
        stored.span if isinstance(stored, FileRows) else None,
        folded[0] if folded else None,
    )
