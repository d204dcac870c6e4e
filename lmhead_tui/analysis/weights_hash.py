"""A name for all of a checkpoint's weights that is the same on every machine."""

import hashlib
from pathlib import Path

from lmhead_tui.analysis.head_hash import file_identities
from lmhead_tui.analysis.origin import MemoryOrigin, Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.files import weight_files
from lmhead_tui.checkpoint.hub.refs import split_hub_name
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.errors import LmheadError

_VERSION = 1


def weights_hash(origin: Origin) -> str | None:
    """The Hub commit, or a hash of the local files, which is cached. None for a head in memory.

    The head's hash will not do: a fine-tune with a frozen head has that of its base.
    """
    location = origin.location
    if isinstance(origin, MemoryOrigin):
        return None
    if location.revision:
        return f"commit:{location.revision}/{split_hub_name(location.name)[1]}".rstrip("/")

    def compute() -> Contents:
        return Contents({"hash": _hash_files(origin.checkpoint())}, {})

    # Files can be replaced by others of the same size and time, which the cache would not notice.
    identities = file_identities(location)
    return str(origin.derived("weights-hash", _VERSION, identities, compute).facts["hash"])


def _hash_files(location: Location) -> str:
    folder = open_source(location).folder
    try:
        digests = sorted(_digest(folder / name) for name in weight_files(location))
    except OSError as error:
        raise LmheadError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path and its permissions."
        ) from error
    return f"sha256:{hashlib.sha256(b''.join(digests)).hexdigest()}"


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
