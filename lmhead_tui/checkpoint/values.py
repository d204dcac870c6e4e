"""Search tensors for NaN, Inf and nothing but zeros, in the same read that hashes their file."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from lmhead_tui.checkpoint.facts import ChangedFilesError
from lmhead_tui.checkpoint.formats.layout import HeaderEntry
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.source import reading

_CHUNK_BYTES = 1 << 20  # Small enough to be still in the processor's cache after it is hashed.


class Values(NamedTuple):
    non_finite: int
    """How many of a tensor's values are NaN or Inf."""
    is_zero: bool


def search(parts: Iterable[torch.Tensor]) -> Values:
    """Search one tensor, given whole or in parts. Integers and empty tensors always pass."""
    non_finite, zeros = 0, []
    for part in parts:
        if not (part.is_floating_point() and part.numel()):
            continue
        values = part.float() if part.itemsize == 1 else part  # torch has little FP8 arithmetic.
        low, high = map(float, values.aminmax())  # NaN spreads to both.
        zeros.append(low == high == 0)
        # A lone Inf is a mask or an open bound, as in GPT-NeoX's attention and Gemma's clipping.
        if not np.isfinite([low, high]).all():
            non_finite += int((~values.isfinite() if part.dim() else values.isnan()).sum())
    return Values(non_finite, bool(zeros) and all(zeros))


def hash_and_search(
    path: Path, entries: Mapping[str, HeaderEntry], advance: Callable[[int], None]
) -> tuple[str, dict[str, Values]]:
    """Return a file's SHA-256, and what each tensor holds. `advance` gets each read's size."""
    digest, hashed, found = hashlib.sha256(), 0, {}
    buffer = memoryview(bytearray(_CHUNK_BYTES))

    def chunks(start: int, stop: int, unit: int = 1) -> Iterator[memoryview]:
        """Yield the bytes in whole units, and hash those that have not been hashed yet."""
        nonlocal hashed
        file.seek(start)
        for position in range(start, stop, step := _CHUNK_BYTES // unit * unit):
            chunk = buffer[: min(step, stop - position)]
            if file.readinto(chunk) < len(chunk):
                raise ChangedFilesError(path)
            new = chunk[hashed - position :]  # In a pickle, tied tensors share their bytes.
            digest.update(new)
            hashed += len(new)
            advance(len(new))
            yield chunk

    def hash_up_to(stop: int) -> None:
        for _ in chunks(hashed, stop):
            pass

    with reading(path), path.open("rb") as file:
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1].start):
            hash_up_to(entry.start)
            if decoder := _decoder(entry.dtype):
                unit, decode = decoder
                parts = map(decode, chunks(entry.start, entry.stop, unit))
                found[name] = search(part if entry.shape else part[0] for part in parts)
        hash_up_to(path.stat().st_size)
    return digest.hexdigest(), found


@cache
def _decoder(dtype: str) -> tuple[int, Callable[[memoryview], torch.Tensor]] | None:
    """Return the size of one value or quantised block, and a way to get the floats out of bytes."""
    if plain := DTYPES.get(dtype):
        return plain.itemsize, lambda chunk: torch.frombuffer(chunk, dtype=plain)
    import gguf

    # A quantised block can only be NaN through its half-precision scales. They are found by
    # putting NaN at each place of a block in turn.
    try:
        kind = gguf.GGMLQuantizationType[dtype]
        size = gguf.GGML_QUANT_SIZES[kind][1]
        blocks = np.where(np.eye(size // 2), np.nan, 1).astype(np.float16)
        with np.errstate(all="ignore"):
            scales = np.isnan(gguf.dequantize(blocks.view(np.uint8), kind)).any(1)
    except (KeyError, NotImplementedError, ValueError):
        return None
    return size, lambda chunk: torch.from_numpy(
        np.frombuffer(chunk, np.float16).reshape(-1, size // 2)[:, scales]
    )
