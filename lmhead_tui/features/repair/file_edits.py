"""Make the edits that mend a checkpoint's packaging, in a folder that links to its other files."""

from collections.abc import Sequence
from pathlib import Path

from lmhead_tui.checkpoint.formats.safetensors_file import read_header
from lmhead_tui.checkpoint.source import LocalSource, Source
from lmhead_tui.checkpoint.writing.files import all_files, write_json
from lmhead_tui.checkpoint.writing.shard import copy_shard
from lmhead_tui.checkpoint.writing.weights import open_writable
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.progress import Progress


def apply_file_edits(
    source: Source, edits: Sequence[FileEdits], target: Path, progress: Progress
) -> None:
    """Fill the empty folder `target`. The source is never written to, not even through a link."""
    for name in all_files(source):
        _vacated(target / name).symlink_to(source.path(name, progress).resolve())
    for edit in edits:
        for name in edit.removed:
            _vacated(target / name)
        for name, path in edit.copies.items():
            _vacated(target / name).symlink_to(Path(path).resolve())
        for name, text in edit.texts.items():
            _vacated(target / name).write_text(text, "utf-8")
        for name, changed in edit.settings.items():
            held = LocalSource(target).json(name, progress) | changed
            kept = {k: one for k, one in held.items() if one is not None or k not in changed}
            write_json(_vacated(target / name), kept)
        if edit.renames:
            _rename_tensors(target, edit.renames, progress)


def _rename_tensors(folder: Path, renames: dict[str, str], progress: Progress) -> None:
    shards = open_writable(source := LocalSource(folder), "repair", progress).shards
    for done, file in enumerate(shards.files):
        progress("Renaming tensors", done, len(shards.files))
        if renames.keys() & read_header(original := (folder / file).resolve()):
            copy_shard(original, _vacated(folder / file), {}, lambda size: None, renames)
    if shards.index_file:
        index = source.json(shards.index_file, progress)
        index["weight_map"] = {renames.get(k, k): file for k, file in shards.index.items()}
        write_json(_vacated(folder / shards.index_file), index)


def _vacated(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path
