"""Check, from the headers alone, that an adapter's layers are those of the base it is put on."""

import re
from collections.abc import Iterable

from lmhead_tui.checkpoint.adapter.modules import Module
from lmhead_tui.checkpoint.adapter.settings import AdapterSettings
from lmhead_tui.checkpoint.formats.quantised import PLAIN_DTYPES
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

# The layer's number and what follows it. What comes before differs between files and models.
_IN_LAYER = re.compile(r"(?:^|\.)(?P<layer>\d+)\.(?P<rest>.+)")


class MisfitError(LmheadError):
    """The adapter was trained on another model than the one that it is put on."""

    def __init__(self, adapter: str, base: str, cause: str) -> None:
        super().__init__(
            f"The adapter {adapter} does not fit the base model {base}: {cause}. Name the model "
            "that it was trained on with --base."
        )


def check_factors(module: Module, settings: AdapterSettings) -> None:
    """Refuse a LoRA whose two matrices do not go with each other, or with the config's rank."""
    if not any(part.startswith("lora_") for part in module.parts):
        return
    shapes = [factor.shape for factor in module.factors or ()]
    if not shapes or any(len(shape) < 2 or 0 in shape for shape in shapes):
        raise LmheadError(
            f"The LoRA matrices of {module.name} are missing or empty in {settings.label}. If it "
            "was saved from a sharded training run, gather the weights and save it again."
        )
    # The matrices of a LoRA on a mixture's experts are stacked, one for each expert.
    ranks = {shapes[0][0], shapes[1][1]}
    if ranks != {rank := settings.rank(module.name)} and not _has_experts(settings):
        raise settings.invalid(
            f"gives {module.name} the rank {rank:g}, but its matrices have the rank {max(ranks)}"
        )


def layer_misfit(
    modules: Iterable[Module], settings: AdapterSettings, base: Weights, progress: Progress
) -> str | None:
    """How the adapter's layers differ from the base's, or None if no difference shows.

    transformers renames and fuses some tensors as it loads them, so a module that is not found
    here is left for PEFT to judge when the model runs.
    """
    stored: dict[tuple[int, str], list[str]] = {}
    for name in base.names:
        if match := _IN_LAYER.search(name):
            stored.setdefault((int(match["layer"]), match["rest"]), []).append(name)
    adapted = {
        (int(match["layer"]), f"{match['rest']}.weight"): (module.name, *module.factors)
        for module in modules
        if module.factors and (match := _IN_LAYER.search(module.name))
    }
    if not adapted or base.missing_files:
        return None
    last, depth = max(adapted)[0], max(stored, default=(-1, ""))[0] + 1
    if last >= depth:
        return f"it changes layer {last}, counting from 0, and the base has {depth} layers"
    found = [key for key in sorted(adapted) if key in stored]
    if not found and not _has_experts(settings) and not _is_quantised(base):
        example = adapted[min(adapted)][0]
        return f"the base has none of the modules that it changes, such as {example}"
    # One layer shows the sizes, and spares opening every shard.
    for key in (key for key in found if key[0] == found[0][0]):
        module_name, first, second = adapted[key]
        wanted = second.shape[0], first.shape[1]
        tensors = [base.tensor(name, progress) for name in stored[key]]
        plain = all(one.dtype in PLAIN_DTYPES and len(one.shape) == 2 for one in tensors)
        if plain and not any(one.shape in (wanted, wanted[::-1]) for one in tensors):
            return shape_misfit(module_name, wanted, tensors[0].shape)
    return None


def shape_misfit(module: str, in_adapter: tuple[int, ...], in_base: tuple[int, ...]) -> str:
    """The words for a module that has one shape in the adapter and another in the base."""
    ours, theirs = (" x ".join(f"{side:,}" for side in shape) for shape in (in_adapter, in_base))
    return f"{module} is {ours} in the adapter and {theirs} in the base"


def _has_experts(settings: AdapterSettings) -> bool:
    return bool(settings.values.get("target_parameters"))


def _is_quantised(base: Weights) -> bool:
    return any(name.endswith(("qweight", "weight_packed", "W_q")) for name in base.names)
