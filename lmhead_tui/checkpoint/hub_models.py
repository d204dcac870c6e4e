"""The models whose weights Hugging Face's own cache already holds."""

from contextlib import suppress

from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.hub.cache import cached_commit, cached_files, hub_cache_folder
from lmhead_tui.checkpoint.names import set_of, suffix_of


def hub_cache_models() -> list[str]:
    """A name that `locate` takes for each model that has weights in the cache."""
    models = set()
    for folder in hub_cache_folder().glob("models--*"):
        repo = folder.name.removeprefix("models--").replace("--", "/")
        main = cached_commit(repo, "main")
        with suppress(OSError):  # On a shared machine, it may be another user's.
            for snapshot in (folder / "snapshots").iterdir():
                pin = "" if snapshot.name == main else f"@{snapshot.name}"
                models |= {f"{repo}{file}{pin}" for file in _models_in(repo, snapshot.name)}
    return sorted(models, key=str.casefold)


def holds_weights(repo: str, commit: str) -> bool:
    """Tell whether Hugging Face's cache has any weights of this commit."""
    return bool(_models_in(repo, commit))


def _models_in(repo: str, commit: str) -> set[str]:
    """Return what follows the repo's id in each model's name: a GGUF's file name, or nothing."""
    files = sorted(filter(is_weights, cached_files(repo, commit)), reverse=True)
    ggufs = {set_of(file): f"/{file}" for file in files if suffix_of(file) == ".gguf"}
    others = {"" for file in files if "/" not in file and suffix_of(file) != ".gguf"}
    return others.union(ggufs.values())
