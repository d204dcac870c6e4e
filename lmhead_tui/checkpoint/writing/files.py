"""The files that go along with a changed checkpoint's weights."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.locate import relocate
from lmhead_tui.checkpoint.source import LocalSource, Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_TOOL_FOLDERS = ("__pycache__",)


def all_files(source: Source) -> list[str]:
    """Every file by its path from the folder, except in hidden folders such as .git."""
    below: Iterable[str] = source.names_below()
    if isinstance(source, LocalSource):
        folders = [one for one in source.folder.iterdir() if one.is_dir() and _is_kept(one.name)]
        found = (file for folder in folders for file in folder.rglob("*") if file.is_file())
        below = (file.relative_to(source.folder).as_posix() for file in found)
    return sorted(
        name for name in {*source.names, *below} if all(map(_is_kept, name.split("/")[:-1]))
    )


def copy_files(source: Source, files: Iterable[str], folder: Path, progress: Progress) -> None:
    """Copy these files into the folder, under the same relative paths."""
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.path(name, progress), folder / name)


def json_bytes(content: object) -> bytes:
    """Encode content as indented JSON in UTF-8, with a final newline."""
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, content: object) -> None:
    """Write content to a file as `json_bytes` encodes it."""
    path.write_bytes(json_bytes(content))


def check_unchanged(location: Location) -> None:
    """Raise if local files have changed since they were opened."""
    if location.revision is None and relocate(location).stamp != location.stamp:
        raise LmheadError(f"{location.name} changed while it was being copied. Run this again.")


def _is_kept(folder: str) -> bool:
    return bool(folder) and not folder.startswith(".") and folder not in _TOOL_FOLDERS
