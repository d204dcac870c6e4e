"""From the names that a user types to files, and from a file to its bytes and its text."""

import codecs
import glob
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

STANDARD_INPUT = "-"
BAD_BYTES = "\udcff"
"""Stands in decoded text for bytes that are not text. No real text holds it."""
MAX_FILES = 100_000
MAX_EXPANSION = 500
"""Text compresses about 4 times, and very repetitive records about 100 times."""
ANY_EXPANSION_UP_TO = 1 << 28

_BLOCK = 1 << 14
_BLOCKS_PER_REPORT = 64
_MARK_BAD_BYTES = "lmhead-mark"
_ABOUT_THE_DATA = {
    *("readme.md", "license", "_success", "_metadata", "_common_metadata"),
    *("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"),
}

codecs.register_error(_MARK_BAD_BYTES, lambda error: (BAD_BYTES, error.end))

File = str | os.PathLike[str]


def path_of(name: File) -> Path:
    """Expand a leading ~. Unlike Path.expanduser, accept a file whose name starts with one."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def files_named(typed: File) -> list[str]:
    """A file, or the files of a folder or a pattern in the order of their names."""
    name, path = os.fspath(typed), path_of(typed)
    with _explaining(name):
        if name == STANDARD_INPUT or (path.exists() and not path.is_dir()):
            return [name]
        if not path.is_dir() and not glob.has_magic(name):
            path.stat()  # Raises the reason.
        matches = [str(path)] if path.is_dir() else glob.iglob(str(path), recursive=True)  # noqa: PTH207
        found = set()
        for file in chain.from_iterable(map(_data_under, matches)):
            found.add(file)
            if len(found) > MAX_FILES:
                raise LmheadError(f"{name} holds over {MAX_FILES:,} files. Name a part of them.")
    if not found:
        fault = "holds no data file" if path.is_dir() else "matches no data file"
        raise LmheadError(f"{name} {fault}. Check the path.")
    return sorted(found)


def _data_under(match: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    if not Path(match).is_dir():
        yield from filter(_is_data, [match])
        return
    seen = set()
    for folder, folders, names in os.walk(match, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(folder))  # A link may lead back up.
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and os.path.realpath(Path(folder, name)) not in seen
        ]
        yield from filter(_is_data, (str(Path(folder, name)) for name in names))


def _is_data(name: str) -> bool:
    path = Path(name)
    # The datasets library keeps the results of map() beside the data, which would count twice.
    is_copy = path.match("cache-*.arrow") and path.with_name("dataset_info.json").exists()
    return not (
        path.name[0] == "." or path.name.lower() in _ABOUT_THE_DATA or is_copy or path.is_fifo()
    )


def blocks_of(name: str, progress: Progress = silent, path: Path | None = None) -> Iterator[bytes]:
    """The bytes of a file or a pipe, decompressed. `path` holds a copy to read in its place."""
    from xopen import xopen

    with _explaining(name), ExitStack() as stack:
        piped = name == STANDARD_INPUT and not path
        stored: Any = (
            sys.stdin.buffer if piped else stack.enter_context((path or path_of(name)).open("rb"))
        )
        size = 0 if piped else os.fstat(stored.fileno()).st_size * stored.seekable()
        file = xopen(stored, "rb", threads=0)
        for count, block in enumerate(iter(lambda: file.read(_BLOCK), b"")):
            if count % _BLOCKS_PER_REPORT == 0:
                progress(f"Reading {name}", size and stored.tell(), size)
                if size and count * _BLOCK > max(ANY_EXPANSION_UP_TO, MAX_EXPANSION * size):
                    raise LmheadError(
                        f"{name} expands to over {MAX_EXPANSION} times its size, as no real data "
                        "does. If you trust it, decompress it first."
                    )
            yield block


def decoded(blocks: Iterable[bytes]) -> Iterator[str]:
    """UTF-8, or UTF-16 with its byte order mark. Line ends become \\n."""
    rest = iter(blocks)
    first = next(rest, b"")
    is_utf16 = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    codec = codecs.getincrementaldecoder("utf-16" if is_utf16 else "utf-8-sig")(_MARK_BAD_BYTES)
    decoder = io.IncrementalNewlineDecoder(codec, translate=True)
    yield from filter(None, map(decoder.decode, chain([first], rest)))
    yield from filter(None, [decoder.decode(b"", final=True)])


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except LmheadError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise LmheadError(
                f"Cannot read {error.filename or name}: {error.strerror}. Check the path."
            ) from error
        # Each decompressor has an exception of its own.
        raise LmheadError(
            f"{name} is cut off, damaged, or not compressed as its name says. Copy it again."
        ) from error
