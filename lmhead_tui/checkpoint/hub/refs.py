"""What the Hub last said of a repo, kept so that the same question needs no network."""

import json
from contextlib import suppress
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.cache.slots import cache_key, model_folder
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder


def split_hub_name(name: str) -> tuple[str, str]:
    """`owner/repo/file.gguf` as the repo and the file in it, which is empty if none is named."""
    parts = name.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def is_folder(path: str, files: list[str]) -> bool:
    """Whether a path in a repo with these files is a subfolder."""
    return any(file.startswith(f"{path}/") for file in files)


def hub_location(name: str, commit: str) -> Location:
    """Return the location of a Hub model at a commit."""
    return Location(name, commit, f"hub:{name}@{commit}")


def known_location(name: str, revision: str) -> Location | None:
    """Return the location that this name and revision last led to, or None."""
    match recall(_ref_path(name, revision)):
        case [str(full_name), str(commit)]:
            return hub_location(full_name, commit)
    return None


def remember_location(name: str, revision: str, location: Location) -> None:
    """Remember a location under every name that leads to it: as typed, in full, and by commit."""
    for alias in {name, location.name}:
        for pin in {revision, str(location.revision)}:
            remember(_ref_path(alias, pin), [location.name, location.revision])


def known_files(location: Location) -> list[str] | None:
    """Return the remembered list of a commit's files, or None."""
    names = recall(model_folder(location.stamp) / "files.json")
    return [str(name) for name in names] if isinstance(names, list) else None


def remember_files(location: Location, names: list[str]) -> None:
    """Remember the list of a commit's files."""
    remember(model_folder(location.stamp) / "files.json", names)


def recall(path: Path) -> object:
    """A remembered answer, or None if it is absent or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def remember(path: Path, answer: object) -> None:
    """Store an answer of the Hub's as JSON, for `recall` to read."""
    # An answer that cannot be kept is asked for again.
    with suppress(OSError, LmheadError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps(answer))


def _ref_path(name: str, revision: str) -> Path:
    return cache_folder() / "refs" / f"{cache_key(name.casefold(), revision)}.json"
