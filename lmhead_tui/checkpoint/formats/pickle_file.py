"""Files written by `torch.save`, read without running any code that they name."""

import pickle
from functools import partial

import psutil
import torch

from lmhead_tui.checkpoint.file_rows import FileRows
from lmhead_tui.checkpoint.formats.layout import ZIP_MAGIC
from lmhead_tui.checkpoint.formats.opened import Checkpoint, with_config_json
from lmhead_tui.checkpoint.formats.pickle_index import ArchivedTensor, entry_in_file, read_index
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES, open_entry
from lmhead_tui.checkpoint.formats.shards import Shards
from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import no_warnings
from lmhead_tui.progress import Progress

_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_WRAPPERS = ("state_dict", "model_state_dict", "model", "module")  # Of training checkpoints.


def open_checkpoint(source: Source, shards: Shards, progress: Progress) -> Checkpoint:
    """Open PyTorch weights with the config beside them."""
    return with_config_json(list_tensors, source, shards, progress)


def list_tensors(source: Source, file: str, progress: Progress) -> dict[str, StoredTensor]:
    """List a file's tensors. A plain archive on the Hub is listed without downloading it."""
    if not source.is_here(file) and (tensors := _list_by_ranges(source, file, progress)):
        return tensors
    return {
        name: StoredTensor(
            name,
            file,
            _DTYPE_NAMES.get(tensor.dtype, str(tensor.dtype)),
            tuple(tensor.shape),
            partial(_open, source.describe(file), tensor),
        )
        for name, tensor in load_tensors(source, file, progress).items()
    }


def load_tensors(source: Source, file: str, progress: Progress) -> dict[str, torch.Tensor]:
    """The file's named tensors, which are mapped and not read where the file allows it."""
    if not (content := _state_dict(_load(source, file, progress))):
        raise LmheadError(
            f"{source.describe(file)} holds no named tensors. Save a state dict, "
            'such as {"lm_head.weight": head}.'
        )
    return {name: one for name, one in content.items() if isinstance(one, torch.Tensor)}


def _state_dict(content: object) -> dict[str, object]:
    for key in _WRAPPERS:
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    named = content.items() if isinstance(content, dict) else ()
    return {name: value for name, value in named if isinstance(name, str)}


def archived_tensors(source: Source, file: str, progress: Progress) -> dict[str, ArchivedTensor]:
    """List the tensors of a plain archive. Any other file gives none, and is left to torch."""
    try:
        content = _state_dict(read_index(source, file, progress))
    except LmheadError:
        raise
    except Exception:  # noqa: BLE001  A damaged pickle can raise anything.
        return {}
    return {name: one for name, one in content.items() if isinstance(one, ArchivedTensor)}


def _list_by_ranges(source: Source, file: str, progress: Progress) -> dict[str, StoredTensor]:
    def fetch(tensor: ArchivedTensor, progress: Progress) -> FileRows:
        return open_entry(source, file, entry_in_file(source, file, tensor, progress), progress)

    return {
        name: StoredTensor(
            name, file, tensor.entry.dtype, tensor.entry.shape, partial(fetch, tensor)
        )
        for name, tensor in archived_tensors(source, file, progress).items()
    }


def _open(file: str, tensor: torch.Tensor, progress: Progress) -> TensorRows:
    dense = tensor.layout == torch.strided and not tensor.is_meta
    if not dense or tensor.nbytes > tensor.untyped_storage().nbytes():
        raise LmheadError(f"{file} holds the head's shape but not its values. Save it again.")
    return TensorRows(tensor.detach().reshape(as_matrix(tuple(tensor.shape))))


def _load(source: Source, file: str, progress: Progress) -> object:
    path = source.whole(file, progress)
    # Only the zip form, the default since torch 1.6, can be mapped.
    mapped = source.read(file, 0, len(ZIP_MAGIC), progress) == ZIP_MAGIC
    size, free = source.size(file, progress), psutil.virtual_memory().available
    if not mapped and size > free:
        raise LmheadError(
            f"{source.describe(file)} is in torch's old format, which has to be loaded "
            f"whole: {size / 1e9:.1f} GB, with {free / 1e9:.1f} GB of memory free. "
            "Save the weights as safetensors on a larger machine."
        )
    try:
        with no_warnings():  # About pickle protocols.
            return torch.load(path, "cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError as error:
        raise LmheadError(
            f"{source.describe(file)} is damaged, or is a pickle of more than tensors, which "
            "could run code when loaded. Training checkpoints, such as Lightning's, often are. If "
            "you trust it, load it with torch.load(path, weights_only=False), save its state dict "
            "alone with torch.save, and open that."
        ) from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise source.damaged(file, "is cut off, or is not a PyTorch checkpoint") from error
