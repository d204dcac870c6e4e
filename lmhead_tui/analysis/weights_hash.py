"""Hashes of a model's weights, and of all its files, that are the same on every machine."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.weights_scan import WeightsScan, scan_weights, stored_scan
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.files import weight_files
from lmhead_tui.checkpoint.hub.refs import split_hub_name
from lmhead_tui.checkpoint.locate import locate_tokenizer
from lmhead_tui.checkpoint.names import is_companion
from lmhead_tui.checkpoint.repair_record import RECORD_FILE
from lmhead_tui.checkpoint.source import open_source, reading
from lmhead_tui.checkpoint.stamps import companion_paths
from lmhead_tui.progress import Progress, silent


def weights_hash(origin: Origin) -> str | None:
    """The Hub commit, or a hash of the local weights. None for a head in memory.

    The head's hash will not do: a fine-tune with a frozen head has that of its base.
    """
    if not origin.source.locations:
        return None
    whole = _weights_hash(origin, origin.source.locations[0])
    return f"{whole}+adapter:{origin.adapter_hash}" if origin.adapter_hash else whole


def _weights_hash(origin: Origin, location: Location) -> str:
    if location.revision:
        return _commit(location)
    if not (scan := stored_scan(location)):
        origin.refuse_changed_files()
    digests = (scan or scan_weights(location)).digests
    joined = "".join(sorted(digests[name] for name in weight_files(location)))
    return f"sha256:{hashlib.sha256(bytes.fromhex(joined)).hexdigest()}"


def files_hash(origin: Origin, progress: Progress = silent) -> str | None:
    """A hash of every file that a loader reads. None for a model in memory.

    A Hub commit stands for its files, so nothing is downloaded.
    """
    return _files_hash(origin, partial(scan_weights, progress=progress))


def stored_files_hash(origin: Origin) -> str | None:
    """The same as `files_hash`, or None if that would have to read the weights."""
    return _files_hash(origin, stored_scan)


def _files_hash(origin: Origin, scan: Callable[[Location], WeightsScan | None]) -> str | None:
    if not origin.source.locations:
        return None
    parts: list[object] = []
    for location in origin.source.locations:
        if location.revision:
            parts.append(_commit(location))
        elif scanned := scan(location):
            parts.append(_small_files(location) | _by_name(location, scanned.digests))
        else:
            return None
    if origin.location.ollama:
        parts.append(origin.location.ollama.key)
    if origin.options.tokenizer:
        other = locate_tokenizer(origin.options.tokenizer)
        parts.append(_commit(other) if other.revision else _small_files(other, with_named=True))
    return f"files:{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()}"


def _by_name(location: Location, digests: dict[str, str]) -> dict[str, str]:
    """Key the digests by file name, except for a lone weights file, which may be renamed."""
    if len(digests) == 1 and Path(location.name).is_file():
        return {"": next(iter(digests.values()))}
    return digests


def _small_files(location: Location, with_named: bool = False) -> dict[str, str]:
    """The SHA-256 of each file but the weights. A GGUF file holds all that its loaders read."""
    path, source = Path(location.name), open_source(location)
    with reading(path):
        if source.chosen and source.read(source.chosen, 0, 4, silent) == b"GGUF":
            files = []
        else:
            files = [file for file in companion_paths(path) if file.name != RECORD_FILE]
        if with_named and source.chosen and not is_companion(source.chosen):
            files.append(path)
        return {os.path.relpath(file, source.folder): _digest(file) for file in files}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _commit(location: Location) -> str:
    return f"commit:{location.revision}/{split_hub_name(location.name)[1]}".rstrip("/")
