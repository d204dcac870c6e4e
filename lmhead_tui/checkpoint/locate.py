"""From what the user typed to one state of one checkpoint."""

import difflib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from lmhead_tui.cache.slots import cache_key, model_folder, variant_stamp
from lmhead_tui.checkpoint.adapter.settings import AdapterSettings
from lmhead_tui.checkpoint.facts import Location, OllamaSettings, UnreachableError
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.hub import refs
from lmhead_tui.checkpoint.hub.cache import cached_commit
from lmhead_tui.checkpoint.hub_models import holds_weights
from lmhead_tui.checkpoint.modelfile import is_modelfile
from lmhead_tui.checkpoint.names import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    INDEX_SUFFIX,
    adapter_weights,
    is_companion,
)
from lmhead_tui.checkpoint.ollama import (
    find_manifest,
    is_ollama_name,
    modelfile_model,
    pulled_model,
)
from lmhead_tui.checkpoint.runs import latest_checkpoint
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.checkpoint.stamps import local_location
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.+-]*)*", re.ASCII)
_HUB_PAGE = re.compile(
    r"""(?:https?://)? (?:www\.)? (?:huggingface|hf)\.co/ (?P<repo>[^?\#]+?)
    (?: /(?:tree|blob|resolve)/ (?P<revision>[^/?\#]+) (?P<file>/[^?\#]+?)? )? /? (?:[?\#].*)?""",
    re.VERBOSE,
)


def locate(
    model: str, *, base: str | None = None, refresh: bool = False, progress: Progress = silent
) -> Location:
    """Pin a folder, a file, an Ollama `name:tag`, or a Hub id with an optional `/path` and `@rev`.

    A run's folder stands for its latest checkpoint. An adapter is pinned together with its base,
    which `base` names if it has moved. A Hub id seen before needs no network, unless `refresh`
    asks for a newer commit.
    """
    location = _in_run(_locate(model, refresh, progress))
    if _is_adapter(location):
        return _on_base(location, _locate_base(location, base, refresh, progress))
    if base:
        note = f"--base is ignored for {location.name}, which is not an adapter."
        return replace(location, notes=(*location.notes, note))
    return location


def locate_tokenizer(name: str, refresh: bool = False) -> Location:
    """Pin the place that --tokenizer names. An adapter's folder needs no base for that."""
    return _locate(name, refresh, silent)


def relocate(location: Location) -> Location:
    """The present state of the files that were pinned. A Hub commit never changes."""
    name, commit = location.name, location.revision
    now = refs.hub_location(name, commit) if commit else _locate_local(Path(name), location.ollama)
    now = replace(now, notes=location.notes, is_unconfirmed=location.is_unconfirmed)
    return _on_base(now, relocate(location.base)) if location.base else now


def _in_run(location: Location) -> Location:
    """The latest checkpoint, if this is a training run's folder with no weights of its own."""
    names, chosen = _listing(location)
    if chosen or any(is_weights(name) or name.endswith(INDEX_SUFFIX) for name in names):
        return location
    if not (latest := latest_checkpoint(filter(is_weights, open_source(location).names_below()))):
        return location
    name = f"{location.name}/{latest}"
    if location.revision:
        found = refs.hub_location(name, location.revision)
        if files := refs.known_files(location):
            refs.remember_files(found, files)
    else:
        found = _locate_local(Path(name))
    note = f"{location.name} is a training run, so its latest checkpoint, {latest}, was opened."
    return replace(found, notes=(note,))


def _listing(location: Location) -> tuple[list[str], str | None]:
    """The names in a location's folder, and the one file among them that it names, if any."""
    # Opening a Hub repo's folder imports the Hub's library, which a cached model can do without.
    at_root = location.revision and not refs.split_hub_name(location.name)[1]
    if at_root and (known := refs.known_files(location)):
        return [name for name in known if "/" not in name], None
    source = open_source(location)
    return source.names, source.chosen


def _is_adapter(location: Location) -> bool:
    names, chosen = _listing(location)
    if chosen:
        return chosen in (ADAPTER_CONFIG, *ADAPTER_WEIGHTS)
    if _holds_whole_model(names):
        return ADAPTER_CONFIG in names and bool(adapter_weights(names))
    return ADAPTER_CONFIG in names or bool(adapter_weights(names))


def _holds_whole_model(names: list[str]) -> bool:
    others = (name for name in names if name not in ADAPTER_WEIGHTS)
    return "config.json" in names and any(map(is_weights, others))


def _locate_base(
    adapter: Location, given: str | None, refresh: bool, progress: Progress
) -> Location:
    folder = open_source(adapter)
    settings = AdapterSettings.read(folder, progress)
    if not adapter_weights(folder.names):
        raise LmheadError(
            f"{folder.label} has an {ADAPTER_CONFIG} but no {ADAPTER_WEIGHTS[0]}. Copy or save "
            "the adapter's weights again."
        )
    if not given and not folder.chosen and _holds_whole_model(folder.names):
        return replace(adapter, notes=())  # transformers puts it on the weights beside it.
    if not (name := given or settings.base_name):
        raise LmheadError(f"The adapter {folder.label} names no base model. Name it with --base.")
    try:
        found = _locate(name, refresh, progress)
    except LmheadError as error:
        remedy = "" if given else " If the base has moved, name it with --base."
        raise LmheadError(
            f"The adapter {folder.label} needs its base model, {name}. {error}{remedy}"
        ) from error
    if _is_adapter(found) and not _holds_whole_model(_listing(found)[0]):
        raise LmheadError(
            f"The base of {folder.label}, {name}, is itself an adapter. Name the whole model "
            "that it was trained on with --base."
        )
    return found


def _on_base(adapter: Location, base: Location) -> Location:
    weights = f"adapter:{cache_key(adapter.weights_stamp, base.weights_stamp)}"
    return replace(
        adapter,
        stamp=variant_stamp(weights, adapter.stamp, base.stamp),
        inputs_stamp=cache_key(adapter.inputs_stamp, base.inputs_stamp),
        base=base,
    )


def _locate(model: str, refresh: bool, progress: Progress) -> Location:
    if not model.strip():
        raise LmheadError("No model was given. Give a Hub id, a folder or a weights file.")
    # Links are not followed: the files of a Hub snapshot are links to nameless blobs.
    path = Path(os.path.abspath(os.path.expanduser(model)))  # noqa: PTH100, PTH111
    if os.path.lexists(path):
        return _locate_local(*modelfile_model(path)) if is_modelfile(path) else _locate_local(path)
    if is_ollama_name(typed := model.strip()):
        return _locate_local(*pulled_model(typed))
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
        if find_manifest(typed):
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


def _locate_local(path: Path, ollama: OllamaSettings | None = None) -> Location:
    try:
        location = local_location(path)
    except OSError as error:
        raise LmheadError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    if not ollama:
        return location
    stamp = variant_stamp(location.weights_stamp, location.stamp, ollama.key)
    return replace(location, stamp=stamp, ollama=ollama)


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
            return _unconfirmed(known, revision) if refresh else known
        # A gated or private model that is already on this disk opens without a login.
        if known or not (cached := cached_commit(repo, revision)):
            raise
        location = refs.hub_location(name, cached)
        if refresh and isinstance(error, UnreachableError):
            location = _unconfirmed(location, revision)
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


def _unconfirmed(location: Location, revision: str) -> Location:
    """Mark a commit that may be outdated, unless the user named it or asked to stay offline."""
    from huggingface_hub import is_offline_mode

    is_pinned = len(revision) >= 7 and str(location.revision).startswith(revision)
    return replace(location, is_unconfirmed=not (is_pinned or is_offline_mode()))
