"""What Hugging Face's own cache already holds. Nothing here uses the network."""

from contextlib import suppress
from pathlib import Path

from lmhead_tui.checkpoint.names import is_weights


def hub_cache_models() -> list[str]:
    """The ids of the models whose main branch has weights in the cache."""
    repos = [
        folder.name.removeprefix("models--").replace("--", "/")
        for folder in _root().glob("models--*")
    ]
    return sorted(
        (
            repo
            for repo in repos
            if (commit := cached_commit(repo, "main"))
            and any(map(is_weights, cached_files(repo, commit)))
        ),
        key=str.casefold,
    )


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
