"""What Hugging Face's own cache already holds. Nothing here uses the network."""

from contextlib import suppress
from pathlib import Path


def snapshot_folder(repo: str, commit: str) -> Path:
    """Return the folder in which Hugging Face's cache keeps the files of a commit."""
    return _repo_folder(repo) / "snapshots" / commit


def cached_commit(repo: str, revision: str) -> str | None:
    """The commit that a branch, tag or commit stood for when it was last downloaded."""
    with suppress(OSError, ValueError):
        revision = (_repo_folder(repo) / "refs" / revision).read_text().strip()
    return revision if revision and snapshot_folder(repo, revision).is_dir() else None


def cached_files(repo: str, commit: str) -> list[str]:
    """List the files of a commit that are already downloaded."""
    folder = snapshot_folder(repo, commit)
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _repo_folder(repo: str) -> Path:
    return hub_cache_folder() / f"models--{repo.replace('/', '--')}"


def hub_cache_folder() -> Path:
    """Return the root of Hugging Face's cache."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)
