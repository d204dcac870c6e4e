"""What the cache holds, model by model, and its removal. Reviews live elsewhere."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.cache.slots import model_folder, models_folder
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.errors import LmheadError

ANALYSIS = "analysis"
_LABEL = "model.json"


@dataclass(frozen=True)
class CachedModel:
    name: str | None
    """None where only files that other work needed, such as a tokenizer, were cached."""
    revision: str | None
    analysed: bool
    size: int
    modified: datetime
    folder: Path


def write_label(location: Location) -> None:
    """Record the model's name and revision beside its cached results, for `lmhead cache`."""
    with replacing(model_folder(location.stamp) / _LABEL) as draft:
        draft.write_text(json.dumps([location.name, location.revision]))


def forget_results(location: Location) -> None:
    """Remove all that was computed from a checkpoint. Locks stay, since some may be held."""
    try:
        for path in model_folder(location.stamp).glob("*.safetensors"):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise LmheadError(
            f"The cache at {model_folder(location.stamp)} is for other weights, and cannot be "
            f"cleared: {error.strerror}. Set LMHEAD_CACHE_DIR to a folder that you can write to."
        ) from error


def forget_model(location: Location) -> None:
    """Remove all that is cached about a temporary model, which cannot be opened again."""
    shutil.rmtree(model_folder(location.stamp), ignore_errors=True)


def cached_models() -> list[CachedModel]:
    """List the models in the cache, the most recently changed first."""
    models = []
    for folder in models_folder().glob("*/"):
        with suppress(FileNotFoundError):  # Another process is clearing or replacing it.
            models.append(_describe(folder))
    return sorted(models, key=lambda model: model.modified, reverse=True)


def named(names: Sequence[str]) -> list[CachedModel]:
    """Every cached state of these models, even of one whose files are gone."""
    models = cached_models()
    for name in names:
        if not any(_is_named(model, name) for model in models):
            raise LmheadError(f"The cache has no model {name}. `lmhead cache` lists what it has.")
    return [model for model in models if any(_is_named(model, name) for name in names)]


def _is_named(model: CachedModel, name: str) -> bool:
    if model.revision is None:
        return model.name == str(Path(name).expanduser().resolve())
    repo, _, revision = name.partition("@")
    return model.name == repo and model.revision.startswith(revision)


def remove(model: CachedModel) -> None:
    """Delete all that the cache holds about the model."""
    try:
        shutil.rmtree(model.folder)
    except OSError as error:
        raise LmheadError(f"Cannot clear {model.folder}: {error.strerror}.") from error


def _describe(folder: Path) -> CachedModel:
    name = revision = None
    with suppress(OSError, ValueError, TypeError):
        name, revision = json.loads((folder / _LABEL).read_bytes())
    return CachedModel(
        name=name,
        revision=revision,
        analysed=any(folder.glob(f"{ANALYSIS}-*.safetensors")),
        size=sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir()),
        modified=datetime.fromtimestamp(folder.stat().st_mtime).astimezone(),
        folder=folder,
    )
