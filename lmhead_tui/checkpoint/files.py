"""The whole model on this disk, for whatever has to run it or rewrite it."""

from pathlib import Path

from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.names import TEMPLATES_FOLDER, is_companion
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.progress import Progress, silent


def local_files(location: Location, progress: Progress = silent) -> Path:
    """A folder with the config, the tokenizer and one set of weights, downloaded if need be."""
    source = open_source(location)
    shards = find_shards(source, progress)
    # A repo's code is only fetched here. It runs under --trust-remote-code alone.
    companions = [name for name in source.names if is_companion(name) or name.endswith(".py")]
    companions += [name for name in source.names_below() if name.startswith(f"{TEMPLATES_FOLDER}/")]
    for name in (*companions, *shards.files):
        source.whole(name, progress)
    return source.folder


def weight_files(location: Location, progress: Progress = silent) -> tuple[str, ...]:
    """The names, in that folder, of the set of weights that the head is read from."""
    return find_shards(open_source(location), progress).files
