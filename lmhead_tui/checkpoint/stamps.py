"""The stamps of a local checkpoint, which say whether what is cached about it still holds."""

import json
import time
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lmhead_tui.cache.slots import cache_key, variant_stamp
from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.runs import run_with_tokenizer

_MAX_CHECKSUMMED_BYTES = 1 << 26
_SETTLED_SECONDS = 3  # Two edits closer than this may leave the same ctime.
# These keys of a tokenizer_config.json change no token's id, bytes or kind.
_NOT_ABOUT_TOKENS = (
    "chat_template",
    "clean_up_tokenization_spaces",
    "model_max_length",
    "padding_side",
    "truncation_side",
    "add_bos_token",
    "add_eos_token",
)


def local_location(path: Path) -> Location:
    """The present state of a folder, or of a file and what lies beside it. Raises OSError."""
    states = {file: _state(file) for file in companion_paths(path)}
    weights = [(file.name, states.get(file) or _state(file)) for file in weight_paths(path)]
    # An adapter's config scales its weights, so it counts as one of them.
    weights += [
        (file.name, one) for file, one in states.items() if file.name == names.ADAPTER_CONFIG
    ]
    everything = [(file.name, state) for file, state in states.items()]
    inputs = [(file.name, _input(file, state)) for file, state in states.items() if _is_read(file)]
    stamp = variant_stamp(f"local:{cache_key(str(path), weights)}", everything)
    return Location(str(path), None, stamp, cache_key(inputs))


def companion_paths(path: Path) -> list[Path]:
    """The configs, indexes, tokenizer files, templates and code of a checkpoint. Raises OSError."""
    folder = path if path.is_dir() else path.parent
    files = [*folder.iterdir(), *folder.glob(f"{names.TEMPLATES_FOLDER}/*")]
    if run := run_with_tokenizer(folder):
        files += run.iterdir()
    return [
        file
        for file in sorted(files)
        if (names.is_companion(file.name) or file.suffix in (".jinja", ".py")) and file.is_file()
    ]


def weight_paths(path: Path) -> list[Path]:
    """The weights files and indexes that a folder or a file may stand for. Raises OSError."""
    if path.is_dir():
        files = [f for f in path.iterdir() if is_weights(f.name.removesuffix(names.INDEX_SUFFIX))]
    else:
        path.stat()  # A link to nothing is no checkpoint.
        own = _whole_name(path)
        files = [file for file in path.parent.iterdir() if _whole_name(file) == own]
    return sorted(filter(Path.is_file, files))


def _whole_name(file: Path) -> str:
    return names.unsharded(file.name.removesuffix(names.INDEX_SUFFIX))


def _state(file: Path) -> tuple[int, int]:
    """Return a file's size with its mtime or, for a small file, its checksum.

    Container images give every file the same mtime.
    """
    status = file.stat()
    if status.st_size <= _MAX_CHECKSUMMED_BYTES and not is_weights(file.name):
        with suppress(OSError):  # It matters only if it is needed.
            is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
            version = status.st_ino, status.st_size, status.st_ctime_ns
            return status.st_size, _checksum(file, version if is_settled else object())
    return status.st_size, status.st_mtime_ns


@lru_cache(256)
def _checksum(file: Path, version: object) -> int:
    """Read a file once for each `version`, since the explorer takes stamps after every decision."""
    return zlib.crc32(file.read_bytes())


def _is_read(file: Path) -> bool:
    """Whether reading the head or the vocabulary can involve this file."""
    read = ("config.json", "tokenizer_config.json")
    return file.name in read or names.is_tokenizer_part(file.name) or file.suffix == ".py"


def _input(file: Path, state: tuple[int, int]) -> object:
    """As much of a file as bears on the head or the vocabulary."""
    if file.name in ("config.json", "tokenizer_config.json") and state[0] <= _MAX_CHECKSUMMED_BYTES:
        with suppress(OSError, ValueError, RecursionError):  # Its reader names the fault.
            if isinstance(settings := json.loads(file.read_bytes()), dict):
                if file.name == "config.json":
                    return cache_key(Config(settings).about_head().settings)
                return cache_key({k: v for k, v in settings.items() if k not in _NOT_ABOUT_TOKENS})
    return state
