"""Find the files that a set of weights lacks, and those that are damaged, from their headers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from safetensors import SafetensorError, safe_open

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.formats import pickle_file
from lmhead_tui.checkpoint.formats.entries import list_entries
from lmhead_tui.checkpoint.formats.shards import Shards
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_MOST_NAMED = 1000
"""The most missing shards to name, since a shard's name can promise any number."""
_SHARD_NUMBER = re.compile(r"(?<=-)\d+(?=-of-\d+\.\w+$)")


@dataclass(frozen=True)
class Inventory:
    files_of: dict[str, str]
    """The file of each tensor that a sound file holds."""
    faults: list[str]
    """A sentence for each file that is missing or damaged. File names are untrusted."""


def take_inventory(source: Source, shards: Shards, progress: Progress) -> Inventory:
    """Open every file of the set, and compare what is there with what the index and names imply."""
    inventory = Inventory({}, [f"{file} is missing." for file in _absent(source, shards)])
    for done, file in enumerate(shards.files):
        progress("Reading headers", done, len(shards.files))
        source.size(file, progress)  # If the Hub refuses, that is no fault of the file.
        try:
            held = _tensor_names(source, file, shards.format, progress)
            inventory.files_of.update(dict.fromkeys(held, file))
        except UnreachableError:
            raise
        except LmheadError as error:
            inventory.faults.append(str(error).replace(source.describe(""), ""))
    if shards.index and not inventory.faults:
        inventory.faults.extend(_index_faults(source, shards, inventory.files_of, progress))
    return inventory


def _absent(source: Source, shards: Shards) -> list[str]:
    implied = set(shards.index.values())
    missing = min(names.missing_shards(shards.files), _MOST_NAMED)
    if missing and not implied and (found := _SHARD_NUMBER.search(first := shards.files[0])):
        count = len(shards.files) + missing
        lowest = min(int(found[0]), 1)
        numbers = (f"{number:0{len(found[0])}}" for number in range(lowest, lowest + count))
        implied = {_SHARD_NUMBER.sub(number, first) for number in numbers}
    absent = implied - set(shards.files)
    return sorted(absent and absent - set(source.names_below()))


def _tensor_names(source: Source, file: str, file_format: str, progress: Progress) -> list[str]:
    if not source.size(file, progress):
        raise source.damaged(file, "is empty")
    entries = list_entries(source, file, file_format, progress)
    if file_format == "pickle" and not entries:
        return list(pickle_file.load_tensors(source, file, progress))
    if file_format == "safetensors" and source.is_here(file):
        try:  # The library also refuses gaps and trailing bytes, which lmhead's reader allows.
            safe_open(source.folder / file, "numpy")
        except SafetensorError as error:
            raise source.damaged(file, f"is refused by safetensors ({error})") from error
    return list(entries)


def _index_faults(
    source: Source, shards: Shards, files_of: dict[str, str], progress: Progress
) -> Iterator[str]:
    listed = set(shards.index.values())
    for file in shards.files:
        if file not in listed and file in files_of.values():
            yield f"{shards.index_file} does not list {file}, so transformers will not read it."
    if "metadata" not in source.json(str(shards.index_file), progress):
        yield f'{shards.index_file} has no "metadata" key, which transformers requires.'
