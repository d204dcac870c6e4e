"""Confirm that the weights on this disk are the ones that were analysed, by the head's hash."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lmhead_tui.checkpoint.facts import FINGERPRINT_PREFIX, Location
from lmhead_tui.checkpoint.source import reading
from lmhead_tui.checkpoint.stamps import weight_paths
from lmhead_tui.progress import Progress

_CHUNK_BYTES = 1 << 22


def current_hash(span: Sequence[Any] | None, by_head: Callable[[], str], progress: Progress) -> str:
    """Hash the head as it is on disk now.

    `span` is the path, start and stop of its bytes, which can be hashed without loading torch.
    Where there is no span, `by_head` gives the hash.
    """
    if span is None:
        return by_head()
    name, start, stop = span
    digest = hashlib.sha256()
    with reading(path := Path(name)), path.open("rb") as file:
        file.seek(start)
        for position in range(start, stop, _CHUNK_BYTES):
            progress("Confirming the head's hash", position - start, stop - start)
            digest.update(file.read(min(_CHUNK_BYTES, stop - position)))
    return FINGERPRINT_PREFIX + digest.hexdigest()


def file_identities(location: Location) -> list[tuple[int, int]]:
    """Return the inode and ctime of each local weights file.

    They change when weights are replaced by any means, but also on a chmod or a new link.
    """
    identities = []
    for path in (Path(part.name) for part in location.parts if part.revision is None):
        with reading(path):
            identities += [
                (one.st_ino, one.st_ctime_ns) for one in map(Path.stat, weight_paths(path))
            ]
    return identities
