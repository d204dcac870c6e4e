"""Where each result is cached, so that it is computed once however many processes ask."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.atomic import DRAFT_SUFFIX
from lmhead_tui.cache.entry import Contents, DamagedEntryError, Entry, write_entry
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder
from lmhead_tui.progress import Progress, silent

_VARIANT_MARK = "#"
_REMEDY = "Free some space, or set LMHEAD_CACHE_DIR to a folder that you can write to."


def cache_key(*parts: object) -> str:
    """A file-name-safe key for JSON-ready parts."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def models_folder() -> Path:
    """Return the folder that holds a subfolder for each cached model."""
    return cache_folder() / "models"


def variant_stamp(base: str, *parts: object) -> str:
    """A stamp for the weights that `base` names, with one state of the files around them."""
    return f"{base}{_VARIANT_MARK}{cache_key(*parts)}"


def base_stamp(stamp: str) -> str:
    """Return the part of a stamp that names the weights."""
    return stamp.partition(_VARIANT_MARK)[0]


def model_folder(stamp: str) -> Path:
    """Return the folder of all that is cached for one set of weights."""
    return models_folder() / cache_key(base_stamp(stamp))


@dataclass(frozen=True)
class Slot:
    """The place of one result. An entry of another version counts as absent."""

    path: Path
    version: int

    def read(self) -> Entry | None:
        """Return the entry, or None if it is missing, damaged or of another version."""
        with suppress(OSError, DamagedEntryError):
            entry = Entry(self.path)
            if entry.version == self.version:
                entry.load_small_arrays()
                return entry
        return None

    def write(self, contents: Contents) -> Entry:
        """Store `contents`. Call it inside `locked(slot.path)`."""
        for abandoned in self.path.parent.glob(f".{self.path.name}.*{DRAFT_SUFFIX}"):
            abandoned.unlink(missing_ok=True)
        try:
            write_entry(self.path, self.version, contents)
        except LmheadError as error:
            raise LmheadError(f"{error} {_REMEDY}") from error
        return Entry(self.path)

    def read_or_compute(
        self,
        compute: Callable[[], Contents],
        progress: Progress = silent,
        is_current: Callable[[Entry], bool] = lambda entry: True,
    ) -> Entry:
        """Return the entry, computing it if need be. Other processes that want it wait."""
        if (entry := self.read()) and is_current(entry):
            return entry
        with locked(self.path, progress):
            entry = self.read()
            return entry if entry and is_current(entry) else self.write(compute())


def slot(stamp: str, kind: str, version: int, *settings: object) -> Slot:
    """The slot for one `kind` of result on the checkpoint `stamp` under JSON-ready `settings`."""
    return Slot(model_folder(stamp) / f"{kind}-{cache_key(stamp, *settings)}.safetensors", version)


@contextmanager
def locked(path: Path, progress: Progress = silent) -> Iterator[None]:
    """Hold `path`'s lock. The kernel releases it when its holder dies."""
    from filelock import FileLock, Timeout  # It loads asyncio, which a cached open never needs.

    lock = FileLock(path.with_name(f"{path.name}.lock"))
    while not lock.is_locked:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0.2)
        except Timeout:
            progress("Waiting for another lmhead process", 0, 0)
        except OSError as error:
            raise LmheadError(
                f"Cannot write to the cache at {path.parent}: {error.strerror}. {_REMEDY}"
            ) from error
    try:
        yield
    finally:
        lock.release()
