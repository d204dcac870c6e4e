"""The one read of a checkpoint's weights, which gives their hashes and finds NaN and Inf."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lmhead_tui.analysis.inventory import write_label
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, locked, slot
from lmhead_tui.checkpoint.facts import ChangedFilesError, Location
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.names import INDEX_SUFFIX
from lmhead_tui.checkpoint.source import Source, open_source, reading
from lmhead_tui.checkpoint.stamps import weight_paths
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.values import Values

_VERSION = 1


@dataclass(frozen=True)
class WeightsScan:
    digests: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each weights file, also of those that only another loader would choose."""
    non_finite: dict[str, int] = field(default_factory=dict)
    """The number of NaN and Inf values in each tensor that has any."""
    zero: list[str] = field(default_factory=list)
    """The tensors that hold nothing but zeros."""
    unreadable: list[str] = field(default_factory=list)
    """The files that are too damaged to search."""

    def add(self, tensor: str, values: "Values") -> None:
        """Record what the search of one tensor found."""
        if values.non_finite:
            self.non_finite[tensor] = values.non_finite
        if values.is_zero:
            self.zero.append(tensor)


def is_downloaded(location: Location) -> bool:
    """Whether the weights can be scanned without fetching any."""
    source = open_source(location)
    return all(map(source.is_here, _files(location, source, _shards(source))))


def stored_scan(location: Location) -> WeightsScan | None:
    """The scan of these very files, if it has been made. This reads no weights."""
    source = open_source(location)
    states = _states(source, _files(location, source, _shards(source)))
    entry = _slot(location).read()
    return WeightsScan(**entry.facts["scan"]) if entry and entry.facts["states"] == states else None


def scan_weights(location: Location, progress: Progress = silent) -> WeightsScan:
    """Read the weights, unless their scan is stored. A Hub model's weights are downloaded."""
    if stored := stored_scan(location):
        return stored
    source = open_source(location)
    shards = _shards(source)
    paths = {name: source.path(name, progress) for name in _files(location, source, shards)}
    states = _states(source, list(paths))
    scan = _scan(source, paths, shards, progress)
    if _states(source, list(paths)) != states:
        raise ChangedFilesError(location.name)
    with suppress(LmheadError), locked((place := _slot(location)).path):  # The cache may be full.
        write_label(location)
        place.write(Contents({"states": states, "scan": asdict(scan)}, {}))
    return scan


def _scan(
    source: Source, paths: dict[str, Path], shards: Shards | None, progress: Progress
) -> WeightsScan:
    from lmhead_tui.checkpoint.formats import pickle_file
    from lmhead_tui.checkpoint.formats.entries import list_entries
    from lmhead_tui.checkpoint.values import hash_and_search, search

    scan, done = WeightsScan(), 0
    total = sum(source.size(name, progress) for name in paths)

    def advance(count: int) -> None:
        nonlocal done
        progress("Reading the weights", done := done + count, total)

    for name, path in paths.items():
        entries, found = {}, {}
        try:
            if shards and name in shards.files:
                entries = list_entries(source, name, shards.format, progress)
                if shards.format == "pickle" and not entries:
                    loaded = pickle_file.load_tensors(source, name, progress)
                    found = {key: search([tensor]) for key, tensor in loaded.items()}
        except LmheadError:
            scan.unreadable.append(name)
        scan.digests[name], streamed = hash_and_search(path, entries, advance)
        for tensor, values in (found | streamed).items():
            scan.add(tensor, values)
    return scan


def _shards(source: Source) -> Shards | None:
    with suppress(LmheadError):  # The files of a folder that cannot be loaded still have hashes.
        return find_shards(source, silent)
    return None


def _files(location: Location, source: Source, shards: Shards | None) -> list[str]:
    names = set(shards.files if shards else ())
    if location.revision is None:
        with reading(path := Path(location.name)):
            names |= {one.name for one in weight_paths(path)}
    return sorted(name for name in names if not name.endswith(INDEX_SUFFIX))


def _states(source: Source, names: list[str]) -> list[list[object]] | None:
    """Return each file's size, inode and ctime, which unlike its mtime cannot be set back."""
    with suppress(OSError):
        statuses = {name: (source.folder / name).stat() for name in names}
        return [[name, one.st_size, one.st_ino, one.st_ctime_ns] for name, one in statuses.items()]
    return None


def _slot(location: Location) -> Slot:
    return slot(location.weights_stamp, "scan", _VERSION)
