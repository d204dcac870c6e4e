"""One cached result: a safetensors file whose header carries the manifest."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from lmhead_tui.atomic import replacing
from lmhead_tui.errors import LmheadError

# Smaller arrays are checked on opening, while damage can still be mended by recomputing.
_LAZY_BYTES = 32 << 20


@dataclass(frozen=True)
class Contents:
    """What an entry holds: JSON-ready facts and named arrays."""

    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    def array(self, name: str) -> NDArray[Any]:
        """Return the array with this name, as `Entry.array` does."""
        return self.arrays[name]


class DamagedEntryError(LmheadError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"The cached file {path} is damaged. Run again to recompute it.")


class Entry:
    """An open entry. It stays readable if its file is replaced or cleared meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._arrays: dict[str, NDArray[Any]] = {}
        try:
            self._file = safe_open(path, framework="numpy")
            header = self._file.metadata() or {}
            if header["checksum"] != str(zlib.crc32(header["manifest"].encode())):
                raise DamagedEntryError(path)
        except (SafetensorError, KeyError) as error:
            raise DamagedEntryError(path) from error
        manifest = json.loads(header["manifest"])
        self.version: int = manifest["version"]
        self.facts: dict[str, Any] = manifest["facts"]
        self._index: dict[str, dict[str, int]] = manifest["arrays"]

    def array(self, name: str) -> NDArray[Any]:
        """Return the array with this name, which is read and checked on first use."""
        if name not in self._arrays:
            self._arrays[name] = self._read(name)
        return self._arrays[name]

    def load_small_arrays(self) -> None:
        """Read and check all but the largest arrays, so that damage is found on opening."""
        for name, listed in self._index.items():
            if listed["bytes"] < _LAZY_BYTES:
                self.array(name)

    def _read(self, name: str) -> NDArray[Any]:
        with suppress(SafetensorError):
            array: NDArray[Any] = self._file.get_tensor(name)
            if _checksum(array) == self._index[name]["checksum"]:
                return array
        with suppress(OSError):
            self.path.unlink()
        raise DamagedEntryError(self.path)


def write_entry(path: Path, version: int, contents: Contents) -> None:
    """Write an entry atomically, with a checksum for its manifest and for each array."""
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    index = {name: {"bytes": a.nbytes, "checksum": _checksum(a)} for name, a in arrays.items()}
    manifest = json.dumps({"version": version, "facts": dict(contents.facts), "arrays": index})
    header = {"manifest": manifest, "checksum": str(zlib.crc32(manifest.encode()))}
    with replacing(path) as draft:
        mode = draft.stat().st_mode
        try:
            save_file(arrays, draft, header)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        draft.chmod(mode)  # safetensors makes files private, which would defeat a shared cache.


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.data, zlib.crc32(f"{array.dtype}{array.shape}".encode()))
