"""What Hugging Face's own cache already holds. Nothing here uses the network."""

from contextlib import suppress
from pathlib import Path

from lmhead_tui.checkpoint.names import is_weights, set_of, suffix_of


def hub_cache_models() -> list[str]:
    """A name that `locate` takes for each model that has weights in the cache."""
    models = set()
    for folder in _root().glob("models--*"):
        repo = folder.name.removeprefix("models--").replace("--", "/")
        main = cached_commit(repo, "main")
        with suppress(OSError):  # On a shared machine, it may be another user's.
            for snapshot in (folder / "snapshots").iterdir():
                pin = "" if snapshot.name == main else f"@{snapshot.name}"
                models |= {f"{repo}{file}{pin}" for file in _models_in(repo, snapshot.name)}
    return sorted(models, key=str.casefold)


def holds_weights(repo: str, commit: str) -> bool:
    return bool(_models_in(repo, commit))


def _models_in(repo: str, commit: str) -> set[str]:
    """What follows the repo's id. A GGUF repo has many models, so there it is the file's name."""
    files = sorted(filter(is_weights, cached_files(repo, commit)), reverse=True)
    ggufs = {set_of(file): f"/{file}" for file in files if suffix_of(file) == ".gguf"}
    others = {"" for file in files if "/" not in file and suffix_of(file) != ".gguf"}
    return others.union(ggufs.values())


def snapshot_folder(repo: str, commit: str) -> Path:
    return _repo_folder(repo) / "snapshots" / commit


def cached_commit(repo: str, revision: str) -> str | None:
    """The commit that a branch, tag or commit stood for when it was last downloaded."""
    with suppress(OSError, ValueError):
        revision = (_repo_folder(repo) / "refs" / revision).read_text().strip()
    return revision if revision and snapshot_folder(repo, revision).is_dir() else None


def cached_files(repo: str, commit: str) -> list[str]:
    folder = snapshot_folder(repo, commit)
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _repo_folder(repo: str) -> Path:
    return _root() / f"models--{repo.replace('/', '--')}"


def _root() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)
