"""Which tensors have an entry for each token."""

import math
import re
from collections.abc import Mapping, Sequence

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError

_PLAIN = ("F64", "F32", "F16", "BF16")
_BIAS = re.compile(r"(.*\.)?((lm_head|predictions)\.bias|final_logits_bias)")
# Copies of the head and the embedding in a draft layer, and tables that a layer looks ids up in.
_IN_A_LAYER = re.compile(r"(^|\.)(embed_tokens\w*|shared_head\.head|lm_head|tid2eid)(\.|$)")


def token_tensors(
    tensors: Mapping[str, StoredTensor], head: str, rows: int, verb: str
) -> list[StoredTensor]:
    """Return the head, the embedding and their bias. Raise if a change of rows would break any."""
    matrices = {head, *roles.embedding_names(tensors)}
    for name in sorted(matrices):
        _check_plain(tensors[name], tensors, rows, verb)
    own_bias = roles.siblings_of(head, tensors).get("bias")
    found = []
    for name, tensor in tensors.items():
        if rows not in tensor.shape:
            continue
        in_a_layer = roles.is_look_alike(name)
        if in_a_layer and name not in matrices and not _IN_A_LAYER.search(name):
            continue  # A width or a context length that happens to equal the vocabulary's size.
        known = in_a_layer or name in (*matrices, own_bias) or _BIAS.fullmatch(name)
        leading = math.prod(tensor.shape[: tensor.shape.index(rows)])
        if not (known or roles.is_embedding(name)) or leading != 1 or tensor.dtype not in DTYPES:
            raise LmheadError(
                f"{name} has the shape {list(tensor.shape)}, so it may have an entry for each "
                f"token, and lmhead does not know how to {verb} it. Ban tokens with "
                "`lmhead export` instead."
            )
        found.append(tensor)
    return found


def parameters_per_row(tensors: Sequence[StoredTensor], rows: int, tied: bool) -> int:
    """Count the parameters of one token. A tied matrix counts once, even if it is stored twice."""
    widths = [math.prod(tensor.shape) // rows for tensor in tensors]
    return sum(set(widths) if tied else widths)


def bytes_per_row(tensors: Sequence[StoredTensor], rows: int) -> int:
    """Count the bytes that these tensors store for one token."""
    return sum(math.prod(one.shape) // rows * DTYPES[one.dtype].itemsize for one in tensors)


def _check_plain(
    matrix: StoredTensor, tensors: Mapping[str, StoredTensor], rows: int, verb: str
) -> None:
    parts = {part for part in roles.siblings_of(matrix.name, tensors) if "." not in part}
    if matrix.dtype not in _PLAIN or any("scale" in part for part in parts):
        raise LmheadError(
            f"{matrix.name} is quantised ({matrix.dtype}). Instead, {verb} the unquantised "
            "model, and quantise the result."
        )
    if matrix.shape[:1] != (rows,):
        raise LmheadError(
            f"{matrix.name} has the shape {list(matrix.shape)}, and the head has {rows:,} rows, "
            "so one numbering does not fit both. Ban tokens with `lmhead export` instead."
        )
