"""Whether a checkpoint's tensors fit the architecture that its config describes."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence, NotApplicableError
from lmhead_tui.features.diagnose.once import once
from lmhead_tui.features.diagnose.stored_weights import (
    FLOATS,
    LAYER_NUMBER,
    has_layers,
    is_for_transformers,
    weight_folders,
)
from lmhead_tui.process_wide import quiet_transformers

if TYPE_CHECKING:
    from lmhead_tui.inference.outline import Outline, Shape

_OWN_CODE = (
    "The architecture is code that comes with the model. Read it, then give --trust-remote-code."
)
_MOST_LAYERS = 10_000
"""Each layer takes time to build even on the meta device, and a config may ask for any number."""


class BadConfigError(LmheadError):
    """transformers cannot build a model from the config. The text may quote the config."""


@dataclass(frozen=True)
class Fit:
    config: Any
    """This is the config as transformers reads it, with defaults and without quantisation."""
    shapes: Mapping[str, "Shape"]
    """The stored tensors, less those of quantised modules."""
    packed: Mapping[str, str]
    """The type of each stored weight that is not in ordinary floating point."""
    is_quantised: bool
    trust_remote_code: bool

    @cached_property
    def outline(self) -> "Outline":
        """What transformers reports on loading these tensors."""
        from lmhead_tui.inference.outline import load_outline

        with _building_errors():
            return load_outline(self.config, self.shapes, self.trust_remote_code)

    @property
    def missing(self) -> list[str]:
        """The weights that would be drawn at random."""
        if not self.is_quantised:
            return self.outline.missing
        # A quantiser stores a matrix in parts of its own. The norms still show a missing layer.
        expected = self.outline.expected
        matrices = {name for name in expected if len(expected[name]) > 1}
        modules = {name.rpartition(".")[0] for name in matrices}
        return [
            name
            for name in self.outline.missing
            if name not in matrices and name.rpartition(".")[0] not in modules
        ]

    @cached_property
    def extra_layers(self) -> list[str]:
        """The tensors of layers that the config does not have, other than draft layers."""
        settings = Config(self.config.to_dict())
        if settings.get("num_nextn_predict_layers") or settings.get("num_mtp_modules"):
            return []
        layers = {_layer_of(name) for name in self.outline.expected} - {""}
        layers |= {layer.partition(".")[2] for layer in layers}  # Stored without "model." first.
        stacks = {layer.rpartition(".")[0] for layer in layers}
        return [
            name
            for name in self.outline.unexpected
            if (layer := _layer_of(name))
            and layer not in layers
            and layer.rpartition(".")[0] in stacks
        ]

    @cached_property
    def dropped(self) -> list[str]:
        """The ignored tensors that belong to a weight which is loaded, as a bias or LoRA does."""
        if self.is_quantised:
            return []
        owners = {name.removesuffix(".weight") for name in self.outline.expected}
        owners |= {name.partition(".")[2] for name in owners if LAYER_NUMBER.search(name)}
        return [
            name
            for name in self.outline.unexpected
            if any(name[:place] in owners for place, mark in enumerate(name) if mark == ".")
        ]

    @property
    def unpacked(self) -> list[str]:
        """The weights stored as integers, which a config with no quantisation reads as they are."""
        integers = [name for name, dtype in self.packed.items() if dtype[0] in "IU"]
        return [] if self.is_quantised else [one for one in integers if one.endswith("weight")]

    @property
    def is_sound(self) -> bool:
        """Whether every weight is loaded, and nothing that matters is left out."""
        faults = self.missing, self.outline.misshapen, self.extra_layers, self.dropped
        return not (any(faults) or self.unpacked)

    def renamed(self, renames: Mapping[str, str]) -> Self:
        """Return the fit that the tensors would have under other names."""
        return replace(self, shapes={renames.get(k, k): one for k, one in self.shapes.items()})


def _layer_of(name: str) -> str:
    """Return a tensor's layer, such as "model.layers.3", or "" for one outside the layers."""
    return name[: found.end()] if (found := LAYER_NUMBER.search(name)) else ""


@once
def transformers_config(case: Evidence) -> Any:
    """Return the config as transformers reads it, which is slow. Raises `BadConfigError`."""
    import transformers
    from packaging.version import Version

    from lmhead_tui.inference.architecture import read_config

    source, trusted = case.origin.source.files, case.origin.options.trust_remote_code
    settings = source.json(CONFIG, case.progress)
    with _building_errors():
        if (family := settings.get("model_type")) and family not in transformers.CONFIG_MAPPING:
            if "auto_map" in settings and not trusted:
                raise CannotCheckError(_OWN_CODE)
            saved_by = Version(settings.get("transformers_version") or "999")
            if "auto_map" not in settings and saved_by > Version(transformers.__version__):
                raise CannotCheckError("transformers lacks this architecture. Upgrade it.")
        config = read_config(source, trusted, case.progress)
        if (getattr(config.get_text_config(), "num_hidden_layers", 0) or 0) > _MOST_LAYERS:
            raise ValueError(f"it asks for more than {_MOST_LAYERS:,} layers")
    return config


@once
def fit_of(case: Case) -> Fit:
    """Return the fit of the model's own tensors or, for an adapter, of its base's."""
    source = weight_folders(case)[0]
    if find_shards(source, case.progress).format == "gguf":
        raise NotApplicableError("transformers does not load a GGUF file.")
    if is_meant := is_for_transformers(source, case.progress):
        case.need_thorough()
    from lmhead_tui.checkpoint.formats.opened import open_any

    tensors = open_any(source, case.progress).weights.tensors(case.progress)
    if not is_meant:
        if has_layers(tensors):
            raise CannotCheckError("No config.json names an architecture of transformers.")
        raise NotApplicableError("Only a head is stored.")
    config = transformers_config(case)
    # Loading with a quantiser needs its package, and often a GPU. The second key is MLX's.
    config, keys = copy.deepcopy(config), ("quantization_config", "quantization")
    parts = config, config.get_text_config()
    removed = [vars(part).pop(key, None) for part in parts for key in keys]
    is_quantised = any(removed)
    packed = {name: one.dtype for name, one in tensors.items() if one.dtype not in FLOATS}
    modules = {name.rpartition(".")[0] for name in packed} if is_quantised else set()
    shapes = {k: one.shape for k, one in tensors.items() if k.rpartition(".")[0] not in modules}
    return Fit(config, shapes, packed, is_quantised, case.origin.options.trust_remote_code)


def needs_own_code(fit: Fit) -> None:
    """Raise `CannotCheckError` if the tensors may be meant for code that was not run."""
    if getattr(fit.config, "auto_map", None) and not fit.trust_remote_code:
        raise CannotCheckError(_OWN_CODE)


@contextmanager
def _building_errors() -> Iterator[None]:
    try:
        with quiet_transformers():
            yield
    except (CannotCheckError, LmheadError):
        raise
    except ImportError as error:
        raise CannotCheckError("The architecture needs a package that is not installed.") from error
    except Exception as error:  # A damaged config, or a model's own code, can raise anything.
        text = " ".join(str(error).split()) or type(error).__name__
        if "meta" in text.lower().replace("metadata", "").split():
            raise CannotCheckError("The architecture cannot be built without weights.") from error
        raise BadConfigError(text) from error
