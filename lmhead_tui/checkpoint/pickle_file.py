"""Files written by `torch.save`, read without running any code that they name."""

import pickle
import warnings
import zipfile
from functools import partial

import torch

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.checkpoint.safetensors_file import DTYPES
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_WRAPPERS = ("state_dict", "model_state_dict", "model", "module")  # Of training checkpoints.


def list_tensors(source: Source, file: str, progress: Progress) -> dict[str, StoredTensor]:
    content = _load(source, file, progress)
    for key in _WRAPPERS:
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    if not isinstance(content, dict):
        raise LmheadError(
            f"{source.describe(file)} holds no named tensors. Save a state dict, "
            'such as {"lm_head.weight": head}.'
        )
    return {
        str(name): StoredTensor(
            str(name),
            file,
            _DTYPE_NAMES.get(tensor.dtype, str(tensor.dtype)),
            tuple(tensor.shape),
            partial(_open, source.describe(file), tensor),
        )
        for name, tensor in content.items()
        if isinstance(tensor, torch.Tensor)
    }


def _open(file: str, tensor: torch.Tensor, progress: Progress) -> TensorRows:
    if tensor.is_meta or tensor.layout != torch.strided:
        raise LmheadError(f"{file} holds the head's shape but not its values. Save it again.")
    return TensorRows(tensor.detach().reshape(as_matrix(tuple(tensor.shape))))


def _load(source: Source, file: str, progress: Progress) -> object:
    path = source.whole(file, progress)
    try:
        with warnings.catch_warnings(action="ignore"):  # About pickle protocols.
            # Only the zip form, the default since torch 1.6, can be mapped.
            return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise LmheadError(
            f"{source.describe(file)} is damaged, or is a pickle of more than tensors, which "
            "could run code when loaded. Save the weights as safetensors."
        ) from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise source.damaged(file, "is cut off, or is not a PyTorch checkpoint") from error
