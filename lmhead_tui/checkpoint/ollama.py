"""Find the weights behind an Ollama name or a Modelfile, and what Ollama puts around them."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lmhead_tui.checkpoint.facts import OllamaSettings
from lmhead_tui.checkpoint.modelfile import read_modelfile
from lmhead_tui.checkpoint.names import set_of
from lmhead_tui.errors import LmheadError

_NAME = re.compile(r"(?P<path>\w[\w.-]*(/\w[\w.-]*){0,2})(:(?P<tag>\w[\w.-]*))?", re.ASCII)
_DEFAULT_PREFIX = ("registry.ollama.ai", "library")
_LAYER_PREFIX = "application/vnd.ollama.image."
_DIGEST = re.compile(r"sha256[:-]([0-9a-f]{64})")
_MAX_BYTES = 1 << 22
_MERGE_ADAPTER = (
    "Open the adapter's PEFT folder, or merge the two with llama-export-lora and open the result."
)

OllamaModel = tuple[Path, OllamaSettings]


def is_ollama_name(name: str) -> bool:
    """Whether it has a tag, as no Hub id does."""
    return ":" in name and bool(_NAME.fullmatch(name))


def find_manifest(name: str) -> Path | None:
    """The manifest of a model that Ollama has pulled. A name without a tag stands for `latest`."""
    if not (typed := _NAME.fullmatch(name)):
        return None
    parts = typed["path"].split("/")
    parts = [*_DEFAULT_PREFIX[: 3 - len(parts)], *parts, typed["tag"] or "latest"]
    for store in _stores():
        with suppress(OSError):  # The service's own store may be closed to this user.
            for manifest in store.glob("manifests/*/*/*/*"):
                if "/".join(manifest.parts[-4:]).casefold() == "/".join(parts).casefold():
                    return manifest
    return None


def pulled_model(name: str) -> OllamaModel:
    """The GGUF file and the settings of a model in Ollama's store."""
    if not (manifest := find_manifest(name)):
        raise LmheadError(
            f"There is no file {name}, and no Ollama model of that name in "
            f"{' or '.join(map(str, _stores()))}. Run `ollama pull {name}`, or set OLLAMA_MODELS "
            "to the folder that holds it. For a revision on the Hub, write owner/name@revision."
        )
    try:
        return _read_manifest(manifest, name)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise LmheadError(
            f"Ollama's manifest {manifest}, or a file that it lists, is missing or damaged. "
            f"Pull or create {name} again."
        ) from error


def modelfile_model(path: Path) -> OllamaModel:
    """The weights that a Modelfile names, and the settings that Ollama would give them."""
    modelfile = read_modelfile(path)
    if modelfile.values("adapter"):
        raise LmheadError(f"{path} puts an ADAPTER on its model. {_MERGE_ADAPTER}")
    sources = modelfile.values("from")
    source = next((one for one in sources if "mmproj" not in one.lower()), sources[0])
    weights, settings = path.parent / Path(source).expanduser(), OllamaSettings(str(path))
    shards = sorted(weights.parent.glob(weights.name)) if "*" in weights.name else []
    if len({set_of(shard.name) for shard in shards}) == 1:
        weights = shards[0]
    elif not os.path.lexists(weights):
        if not find_manifest(source):
            raise LmheadError(
                f"{path} is built FROM {source}, which is neither a file beside it nor a model "
                "that Ollama has pulled. Correct that line, or pull the model."
            )
        weights, settings = pulled_model(source)
    if templates := modelfile.values("template"):
        settings = replace(settings, template=templates[-1])
    stops = tuple(modelfile.values("parameter stop")) or settings.stops
    has_renderer = settings.has_renderer or bool(modelfile.values("renderer"))
    settings = OllamaSettings(str(path), settings.template, stops, has_renderer)
    return Path(os.path.normpath(weights)), settings


def _stores() -> list[Path]:
    if named := os.environ.get("OLLAMA_MODELS"):
        return [Path(named).expanduser().absolute()]
    return [Path.home() / ".ollama/models", Path("/usr/share/ollama/.ollama/models")]


def _read_manifest(manifest: Path, name: str) -> OllamaModel:
    def blob(entry: Any) -> Path:
        if not (digest := _DIGEST.fullmatch(entry["digest"])):
            raise ValueError("not a digest")
        return manifest.parents[4] / "blobs" / f"sha256-{digest[1]}"

    content = json.loads(_text(manifest))
    layers: dict[str, list[Path]] = {}
    for layer in content["layers"] or ():
        layers.setdefault(layer["mediaType"].removeprefix(_LAYER_PREFIX), []).append(blob(layer))
    _refuse_other_kinds(layers, name)
    templates = [*layers.get("prompt", ()), *layers.get("template", ())]
    stops = [stop for one in layers.get("params", ()) for stop in _stops(json.loads(_text(one)))]
    config = json.loads(_text(blob(content["config"]))) if "config" in content else {}
    template = _text(templates[-1]) if templates else None
    settings = OllamaSettings(name, template, tuple(stops), bool(config.get("renderer")))
    return layers["model"][0], settings


def _refuse_other_kinds(layers: dict[str, list[Path]], name: str) -> None:
    if "adapter" in layers:
        fault = f"is a base model with a LoRA adapter on it. {_MERGE_ADAPTER}"
    elif "tensor" in layers:
        fault = "is stored as one safetensors file for each tensor, which lmhead does not read. "
        fault += "Open the folder or the Hub id that it was made from."
    elif "model" not in layers:
        fault = "has no weights on this machine, so it is a cloud model. Pull one that runs here."
    elif len(layers["model"]) > 1:
        fault = "is split over several unnamed files. Open the GGUF files that it was made from."
    else:
        return
    raise LmheadError(f"Ollama's {name} {fault}")


def _stops(parameters: Any) -> list[str]:
    return [stop for stop in parameters.get("stop") or () if isinstance(stop, str) and stop]


def _text(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_MAX_BYTES).decode(errors="replace")
