"""Find the GGUF file behind an Ollama name, through the manifests on this disk."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from lmhead_tui.errors import LmheadError

_NAME = re.compile(r"(?P<path>\w[\w.-]*(/\w[\w.-]*){0,2})(:(?P<tag>\w[\w.-]*))?", re.ASCII)
_DEFAULT_PREFIX = ("registry.ollama.ai", "library")
_MODEL_LAYER = "application/vnd.ollama.image.model"
_DIGEST = re.compile(r"sha256[:-]([0-9a-f]{64})")
_MAX_MANIFEST_BYTES = 1 << 20


def is_ollama_name(name: str) -> bool:
    """Whether it has a tag, as no Hub id does."""
    return ":" in name and bool(_NAME.fullmatch(name))


def find_ollama_model(name: str) -> Path | None:
    """None if there is no manifest of that name. Without a tag, it stands for `latest`."""
    if not (typed := _NAME.fullmatch(name)):
        return None
    parts = typed["path"].split("/")
    parts = [*_DEFAULT_PREFIX[: 3 - len(parts)], *parts, typed["tag"] or "latest"]
    for store in _stores():
        with suppress(OSError):  # The service's own store may be closed to this user.
            for manifest in store.glob("manifests/*/*/*/*"):
                if "/".join(manifest.parts[-4:]).casefold() == "/".join(parts).casefold():
                    return store / "blobs" / _blob_name(manifest, name)
    return None


def no_ollama_model(name: str) -> LmheadError:
    return LmheadError(
        f"There is no file {name}, and no Ollama model of that name in "
        f"{' or '.join(map(str, _stores()))}. Run `ollama pull {name}`, or set OLLAMA_MODELS to "
        "the folder that holds it. For a revision on the Hub, write owner/name@revision."
    )


def _stores() -> list[Path]:
    if named := os.environ.get("OLLAMA_MODELS"):
        return [Path(named).expanduser().absolute()]
    return [Path.home() / ".ollama/models", Path("/usr/share/ollama/.ollama/models")]


def _blob_name(manifest: Path, name: str) -> str:
    with manifest.open("rb") as file, suppress(ValueError, LookupError, TypeError, RecursionError):
        for layer in json.loads(file.read(_MAX_MANIFEST_BYTES))["layers"]:
            if layer["mediaType"] == _MODEL_LAYER and (
                digest := _DIGEST.fullmatch(layer["digest"])
            ):
                return f"sha256-{digest[1]}"
    raise LmheadError(
        f"Ollama's manifest {manifest} names no GGUF file, so {name} is a cloud model or is "
        "damaged. Pull a model that runs on this machine."
    )
