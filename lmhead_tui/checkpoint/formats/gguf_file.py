"""The tensors and settings of a GGUF file, or of the files of a split one."""

from dataclasses import dataclass
from functools import partial

import gguf
import numpy as np
import torch

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.file_rows import FileRows
from lmhead_tui.checkpoint.formats.gguf_header import GgufHeader, read_gguf_header
from lmhead_tui.checkpoint.formats.layout import HeaderEntry
from lmhead_tui.checkpoint.formats.opened import Checkpoint, FixedNames
from lmhead_tui.checkpoint.formats.quantised import AS_STORED, PLAIN_DTYPES, Decoder
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.formats.shards import Shards
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.roles import siblings_of
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.scaled_rows import ScaledRows
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress


def open_checkpoint(source: Source, shards: Shards, progress: Progress) -> Checkpoint:
    """Open a GGUF model's tensors and settings. A LoRA adapter is refused."""
    headers = {file: read_gguf_header(source, file, progress) for file in shards.files}
    metadata = headers[shards.files[0]].metadata
    if metadata.get("general.type") == "adapter":
        base = metadata.get("general.base_model.0.name", "the model that it was trained on")
        raise LmheadError(
            f"{source.describe(shards.files[0])} is a LoRA adapter for {base}. Open that model, "
            "or merge the two with llama-export-lora and open the result."
        )
    # The count in the header still holds when a part has been renamed.
    parts = metadata.get("split.count")
    weights = Weights(
        source,
        shards,
        lambda source, file, progress: _list_tensors(source, file, headers[file]),
        progress,
        promised_files=parts if isinstance(parts, int) else 0,
    )
    own = f"{metadata.get('general.architecture')}."
    settings = {
        key.removeprefix(own): value for key, value in metadata.items() if key.startswith(own)
    }
    fixed = FixedNames(head="output.weight", embedding="token_embd.weight")
    return Checkpoint(weights, Config(settings), partial(_find_decoder, weights), fixed)


def _find_decoder(weights: Weights, tensor: StoredTensor, progress: Progress) -> Decoder:
    decoder = AS_STORED if tensor.dtype in PLAIN_DTYPES else _dequantiser(tensor)
    if not (scale_name := siblings_of(tensor.name, weights.names).get("scale")):
        return decoder
    scale = weights.tensor(scale_name, progress)  # NVFP4 has one for the whole tensor.
    if as_matrix(scale.shape) != (1, 1) or scale.dtype not in PLAIN_DTYPES:
        raise LmheadError(
            f"{scale_name} is not one number for the whole of {tensor.name}, so lmhead cannot "
            "apply it. Use another GGUF of the model."
        )

    def decode(stored: Rows, progress: Progress) -> Rows:
        rows = decoder.decode(stored, progress)
        return ScaledRows(rows, scale.open(progress).read(0, 1).float(), rows.shape)

    return Decoder(decode, (*decoder.notes, f"{scale_name} is applied."))


def _dequantiser(tensor: StoredTensor) -> Decoder:
    try:
        dtype = gguf.GGMLQuantizationType[tensor.dtype]
        gguf.dequantize(np.zeros((1, gguf.GGML_QUANT_SIZES[dtype][1]), np.uint8), dtype)
    except (KeyError, NotImplementedError) as error:
        raise LmheadError(
            f"The head {tensor.name} is stored as {tensor.dtype}, which the gguf package cannot "
            "decode. Upgrade that package, or use another GGUF of the model."
        ) from error
    return Decoder(
        lambda stored, progress: _DequantisedRows(stored, dtype, as_matrix(tensor.shape)),
        (f"The head was quantised to {tensor.dtype}, so its values are approximate.",),
    )


@dataclass(frozen=True)
class _DequantisedRows:
    blocks: Rows
    """The bytes of each row."""
    dtype: gguf.GGMLQuantizationType
    shape: tuple[int, int]

    def read(self, start: int, stop: int) -> torch.Tensor:
        """Dequantise the rows from start to stop."""
        return self._dequantise(self.blocks.read(start, stop))

    def take(self, ids: torch.Tensor) -> torch.Tensor:
        """Dequantise the rows at these ids."""
        return self._dequantise(self.blocks.take(ids))

    def _dequantise(self, blocks: torch.Tensor) -> torch.Tensor:
        if not len(blocks):
            return torch.empty(0, self.shape[1])
        with np.errstate(all="ignore"):  # The analysis names a NaN, with its row.
            return torch.from_numpy(gguf.dequantize(blocks.numpy(), self.dtype))


def _list_tensors(source: Source, file: str, header: GgufHeader) -> dict[str, StoredTensor]:
    return {
        name: StoredTensor(
            name, file, entry.dtype, entry.shape, partial(_open, source, file, entry)
        )
        for name, entry in header.tensors.items()
    }


def _open(source: Source, file: str, entry: HeaderEntry, progress: Progress) -> FileRows:
    path, offset = source.span(file, entry.start, entry.stop, progress)
    rows, columns = as_matrix(entry.shape)
    if entry.dtype in PLAIN_DTYPES:
        return FileRows(path, offset, (rows, columns), DTYPES[entry.dtype])
    return FileRows(path, offset, (rows, (entry.stop - entry.start) // rows), torch.uint8)
