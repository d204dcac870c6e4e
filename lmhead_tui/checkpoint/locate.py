"""From what the user typed to one state of one checkpoint."""

import difflib
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from lmhead_tui.cache.slots import model_folder
from lmhead_tui.checkpoint.facts import Location, UnreachableError
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.hub import refs
from lmhead_tui.checkpoint.hub.cache import cached_commit
from lmhead_tui.checkpoint.hub_models import holds_weights
from lmhead_tui.checkpoint.names import is_companion
from lmhead_tui.checkpoint.ollama import find_ollama_model, is_ollama_name, no_ollama_model
from lmhead_tui.checkpoint.stamps import local_location
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.+-]*)*", re.ASCII)
_HUB_PAGE = re.compile(
    r"""(?:https?://)? (?:www\.)? (?:huggingface|hf)\.co/ (?P<repo>[^?\#]+?)
    (?: /(?:tree|blob|resolve)/ (?P<revision>[^/?\#]+) (?P<file>/[^?\#]+?)? )? /? (?:[?\#].*)?""",
    re.VERBOSE,
)


def locate(model: str, *, refresh: bool = False, progress: Progress = silent) -> Location:
    """Pin a folder, a file, an Ollama `name:tag`, or a Hub id with an optional `/path` and `@rev`.

    A Hub id seen before needs no network, unless `refresh` asks for a newer commit.
    """
    if not model.strip():
        raise LmheadError("No model was given. Give a Hub id, a folder or a weights file.")
    # Links are not followed: the files of a Hub snapshot are links to nameless blobs.
    path = Path(os.path.abspath(os.path.expanduser(model)))  # noqa: PTH100, PTH111
    if os.path.lexists(path):
        return _locate_local(path)
    if is_ollama_name(typed := model.strip()):
        if blob := find_ollama_model(typed):
            return _locate_local(blob)
        raise no_ollama_model(typed)
    name, _, revision = _without_page_address(typed).partition("@")
    file = refs.split_hub_name(name)[1]
    # A mistyped path whose first folder exists here is far likelier than a Hub id like it.
    like_a_path = name == typed.rstrip("/") and "/" in name and os.path.isdir(name.split("/")[0])  # noqa: PTH112
    if not _could_be_hub_name(name) or (like_a_path and file and not _is_model_file(file)):
        raise _no_such_path(path)
    try:
        return _locate_on_hub(name, revision or "main", refresh, progress)
    except LmheadError as error:
        if like_a_path:
            raise _no_such_path(path) from error
        if find_ollama_model(typed):
            raise LmheadError(f"{error} For Ollama's model, give {typed}:latest.") from error
        raise


def _without_page_address(typed: str) -> str:
    """The address of a model's or a file's page on the Hub, as `repo/file@revision`."""
    if not (page := _HUB_PAGE.fullmatch(typed)):
        return typed.removesuffix("/")
    pin = f"@{page['revision']}" if page["revision"] else ""
    return unquote(f"{page['repo']}{page['file'] or ''}{pin}")


def _could_be_hub_name(name: str) -> bool:
    # Some repos are named like a file, but none without an owner.
    return bool(_HUB_NAME.fullmatch(name)) and ("/" in name or not _is_model_file(name))


def _is_model_file(path: str) -> bool:
    return is_weights(path) or is_companion(Path(path).name)


def _no_such_path(path: Path) -> LmheadError:
    remedy = "Check the path, or give a Hub id such as openai-community/gpt2."
    with suppress(OSError, ValueError):
        beside = [entry.name for entry in path.parent.iterdir()]
        if close := difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8):
            remedy = f"Did you mean {path.with_name(close[0])}?"
    return LmheadError(f"There is no file or folder at {path}. {remedy}")


def _locate_local(path: Path) -> Location:
    try:
        return local_location(path)
    except OSError as error:
        raise LmheadError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def _locate_on_hub(name: str, revision: str, refresh: bool, progress: Progress) -> Location:
    known = refs.known_location(name, revision)
    # Once a model's cache has been cleared, nothing ties its name to the old commit.
    if known and not refresh and model_folder(known.stamp).is_dir():
        return known

    from lmhead_tui.checkpoint.hub import client as hub

    repo, file = refs.split_hub_name(name)
    try:
        commit = hub.ask_commit(repo, revision, progress)
    except LmheadError as error:
        if known and isinstance(error, UnreachableError):
            return known
        # A gated or private model that is already on this disk opens without a login.
        if known or not (cached := cached_commit(repo, revision)):
            raise
        location = refs.hub_location(name, cached)
    else:
        if file and file not in commit.files and not refs.is_folder(file, commit.files):
            choices = ", ".join(filter(is_weights, commit.files)) or "none"
            raise LmheadError(
                f"{repo} has no file or folder {file}. Its weights files are: {choices}."
            )
        # Hugging Face's cache files a model under the id as it was typed, such as gpt2.
        repo = repo if holds_weights(repo, commit.sha) else commit.repo
        location = refs.hub_location(f"{repo}/{file}".rstrip("/"), commit.sha)
        refs.remember_files(location, commit.files)
    refs.remember_location(name, revision, location)
    return location
