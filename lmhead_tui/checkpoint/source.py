"""A checkpoint's files, read in the same way from a folder or from the Hub."""

import json
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lmhead_tui.cache.slots import cache_key, model_folder
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.hub import refs
from lmhead_tui.checkpoint.hub.cache import cached_files, snapshot_folder
from lmhead_tui.checkpoint.limits import MAX_JSON_BYTES
from lmhead_tui.checkpoint.names import adapter_weights, is_vocabulary, suffix_of
from lmhead_tui.checkpoint.runs import run_with_tokenizer
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

_LFS_POINTER = b"version https://git-lfs"


class Source(ABC):
    """The files of one folder, by name."""

    def __init__(self, label: str, folder: Path, names: Iterable[str], chosen: str | None) -> None:
        self.label = label
        self.folder = folder
        """Where whole files lie once they are on this disk."""
        self.names = sorted(names)
        self.chosen = chosen
        """The file that the user named, if it was not the folder."""

    @abstractmethod
    def path(self, name: str, progress: Progress) -> Path:
        """The whole file on this disk."""

    @abstractmethod
    def size(self, name: str, progress: Progress) -> int:
        """Return a file's size in bytes."""

    @abstractmethod
    def span(self, name: str, start: int, stop: int, progress: Progress) -> tuple[Path, int]:
        """A file on this disk that holds these bytes, and their offset in it."""

    @abstractmethod
    def names_below(self) -> Iterator[str]:
        """Files in nearby subfolders, by their paths from this one."""

    def is_here(self, name: str) -> bool:
        """Tell whether the whole file is on this disk."""
        return (self.folder / name).is_file()

    def read(self, name: str, start: int, stop: int, progress: Progress) -> bytes:
        """The bytes from start to stop, or to the end of the file if that comes first."""
        stop = min(stop, self.size(name, progress))
        if stop <= start:
            return b""
        path, offset = self.span(name, start, stop, progress)
        with reading(path), path.open("rb") as file:
            file.seek(offset)
            data = file.read(stop - start)
        if start == 0:
            self._refuse_pointer(name, data)
        return data

    def whole(self, name: str, progress: Progress) -> Path:
        """Like `path`, for a file that must be more than a git-lfs pointer."""
        path = self.path(name, progress)
        with reading(path), path.open("rb") as file:
            self._refuse_pointer(name, file.read(len(_LFS_POINTER)))
        return path

    def content(self, name: str, limit: int, progress: Progress) -> bytes:
        """All the bytes of a file that may have `limit` of them."""
        path = self.whole(name, progress)
        self.check_size(name, limit, progress)
        with reading(path):
            return path.read_bytes()

    def check_size(self, name: str, limit: int, progress: Progress) -> None:
        """Raise if a file has more than `limit` bytes."""
        if (size := self.size(name, progress)) > limit:
            raise LmheadError(
                f"{self.describe(name)} has {size >> 20:,} MiB, past the limit of "
                f"{limit >> 20:,} MiB for such a file. Check that it is the right file."
            )

    def json(self, name: str, progress: Progress) -> dict[str, Any]:
        """A JSON object, which is empty if there is no such file."""
        if name not in self.names:
            return {}
        try:
            content = json.loads(self.content(name, MAX_JSON_BYTES, progress))
            json.dumps(content, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            raise self.damaged(name, f"is not valid JSON ({error})") from error
        if not isinstance(content, dict):
            raise self.damaged(name, "does not hold a JSON object")
        return content

    def damaged(self, name: str, fault: str) -> LmheadError:
        """Make the error for a damaged file. `fault` follows the file's name."""
        return LmheadError(f"{self.describe(name)} {fault}. Download or save it again.")

    def describe(self, name: str) -> str:
        """Return a file's name as messages show it, after its folder or repo."""
        return f"{self.label}/{name}"

    def _refuse_pointer(self, name: str, opening: bytes) -> None:
        if opening.startswith(_LFS_POINTER):
            raise LmheadError(
                f"{self.describe(name)} is a git-lfs pointer, not the file itself. "
                "Run `git lfs pull` in its folder."
            )


class LocalSource(Source):
    def __init__(self, path: Path) -> None:
        folder, chosen = (path, None) if path.is_dir() else (path.parent, path.name)
        with reading(folder):
            names = [file.name for file in folder.iterdir() if file.is_file()]
        if chosen and chosen not in names:
            raise LmheadError(f"{path} is not a file or a folder. Check the path.")
        super().__init__(str(folder), folder, names, chosen)

    def path(self, name: str, progress: Progress) -> Path:
        """Return the file's path."""
        return self.folder / name

    def size(self, name: str, progress: Progress) -> int:
        """Return the file's size in bytes."""
        with reading(self.folder / name):
            return (self.folder / name).stat().st_size

    def span(self, name: str, start: int, stop: int, progress: Progress) -> tuple[Path, int]:
        """Return the file's path and `start`, since the whole file is here."""
        return self.folder / name, start

    def names_below(self) -> Iterator[str]:
        """Yield the files one folder down, and those in the snapshots of a Hub cache."""
        for pattern in ("*/*.*", "snapshots/*/*.*"):
            with suppress(OSError):
                yield from (str(f.relative_to(self.folder)) for f in self.folder.glob(pattern))


class HubSource(Source):
    """A Hub repo's files. Whole ones go to Hugging Face's cache, and parts of files to ours."""

    def __init__(self, location: Location, at_root: bool = False) -> None:
        # What is fetched for an adapter does not depend on its base.
        location = refs.hub_location(location.name, str(location.revision))
        self._repo, file = refs.split_hub_name(location.name)
        file = "" if at_root else file
        self._commit = str(location.revision)
        self._fetched = model_folder(location.stamp) / "fetched"
        self._listed = self._list_files(location)
        self._subfolder, chosen = (
            (file, "") if refs.is_folder(file, self._listed) else posixpath.split(file)
        )
        listed = map(posixpath.split, self._listed)
        super().__init__(
            posixpath.join(self._repo, self._subfolder).rstrip("/"),
            snapshot_folder(self._repo, self._commit) / self._subfolder,
            (name for folder, name in listed if folder == self._subfolder and name.strip(".")),
            chosen or None,
        )

    def path(self, name: str, progress: Progress) -> Path:
        """Return the file's path, after downloading it if need be."""
        if self.is_here(name):
            return self.folder / name
        from lmhead_tui.checkpoint.hub.client import download_file

        return download_file(*self._address(name), progress)

    def size(self, name: str, progress: Progress) -> int:
        """Return the file's size in bytes. The Hub is asked only once."""
        if self.is_here(name):
            return (self.folder / name).stat().st_size
        note = self._fetched / f"{cache_key(name)}.json"
        match refs.recall(note):
            case {"size": int(size)}:  # A bare number that was cut off would still parse.
                return size
        from lmhead_tui.checkpoint.hub.ranges import RangesIgnoredError, RemoteFile, remote_size

        try:
            size = remote_size(RemoteFile(*self._address(name)), progress)
        except RangesIgnoredError:  # Some mirrors and proxies do.
            return self.path(name, progress).stat().st_size
        refs.remember(note, {"size": size})
        return size

    def span(self, name: str, start: int, stop: int, progress: Progress) -> tuple[Path, int]:
        """Fetch these bytes if need be, and return the local file and offset that hold them."""
        if self.is_here(name):
            return self.folder / name, start
        from lmhead_tui.checkpoint.hub.ranges import RangesIgnoredError, RemoteFile, fetch_range

        target = self._fetched / f"{cache_key(name)}-{start}-{stop}.bytes"
        try:
            fetch_range(RemoteFile(*self._address(name)), start, stop, target, progress)
        except RangesIgnoredError:
            return self.path(name, progress), start
        return target, 0

    def names_below(self) -> Iterator[str]:
        """Yield every file at or below this folder of the repo."""
        prefix = posixpath.join(self._subfolder, "")
        return (name.removeprefix(prefix) for name in self._listed if name.startswith(prefix))

    def _address(self, name: str) -> tuple[str, str, str]:
        return self._repo, self._commit, posixpath.join(self._subfolder, name)

    def _list_files(self, location: Location) -> list[str]:
        if (names := refs.known_files(location)) is not None:
            return names
        from lmhead_tui.checkpoint.hub.client import ask_commit

        try:
            names = ask_commit(self._repo, self._commit, silent).files
        except LmheadError:
            if names := cached_files(self._repo, self._commit):
                return names
            raise
        refs.remember_files(location, names)
        return names


def open_source(location: Location) -> Source:
    """The files at a location. For an adapter they are its own, without its base's."""
    source = LocalSource(Path(location.name)) if location.revision is None else HubSource(location)
    if location.base:
        source.chosen = adapter_weights(source.names)
    return source


def open_tokenizer_source(location: Location) -> Source:
    """The folder of a model's tokenizer.

    A checkpoint without one uses that of its run or its Hub repo, and an adapter its base's.
    """
    source = open_source(location)
    has_gguf = any(suffix_of(name) == ".gguf" for name in source.names)  # It holds its own.
    if any(map(is_vocabulary, source.names)) or (has_gguf and not location.base):
        return source
    if location.revision is None:
        if run := run_with_tokenizer(source.folder):
            return LocalSource(run)
    elif any(map(is_vocabulary, (root := HubSource(location, at_root=True)).names)):
        return root
    return open_tokenizer_source(location.base) if location.base else source


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into a message that names the path."""
    try:
        yield
    except OSError as error:
        raise LmheadError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
