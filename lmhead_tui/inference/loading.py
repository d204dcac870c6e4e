"""Load the whole of a causal model, quietly, onto the devices that it fits."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.files import local_files
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.model_source import ModelSource
from lmhead_tui.checkpoint.names import ADAPTER_CONFIG
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.compute.devices import candidate_devices
from lmhead_tui.compute.memory import free_bytes, is_out_of_memory
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.architecture import (
    building,
    causal_config,
    model_class,
    refuse_unless_causal,
)
from lmhead_tui.inference.kernels import avoid_kernels, no_hub_kernels
from lmhead_tui.inference.layers import use_fast_products
from lmhead_tui.inference.refusals import TooLargeError
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.progress import Progress, silent
from lmhead_tui.wording import counted

_SEED = 0
_WEIGHTS_SHARE = 0.85  # Of a device's free memory. The rest is for activations.


@dataclass(frozen=True)
class _Plan:
    source: ModelSource
    shards: Shards
    config: PreTrainedConfig
    options: dict[str, Any]
    placement: dict[str, Any]


_latest: WeakKeyDictionary[Origin, tuple[object, PreTrainedModel]] = WeakKeyDictionary()
"""The model that was loaded last, with how it was asked for. It goes when its origin does."""


def load_model(
    origin: Origin, device: str = "auto", *, untrained: bool = False, progress: Progress = silent
) -> PreTrainedModel:
    """The model in eval mode, with no gradients. Its inputs go to `model.device`.

    An adapter comes merged into its base, and a model in memory is returned as it is. The next
    call may be given the same model, so do not change it. `untrained` gives the same
    architecture with seeded random weights, and fetches none.
    """
    if (model := _kept(origin, device, untrained)) is not None:
        return model
    model = _build(_plan(origin, device, untrained, progress), untrained, progress)
    if model.device.type == "cpu":
        use_fast_products(model)
    _latest[origin] = _request(origin, device, untrained), model
    return model


def load_for_saving(origin: Origin, progress: Progress = silent) -> PreTrainedModel:
    """A new copy of the model on the CPU, in the precision that it was saved in."""
    _release()
    plan = _plan(origin, "cpu", False, progress, as_saved=True)
    if hasattr(plan.config, "quantization_config"):
        raise LmheadError(
            f"{plan.source.files.label} is quantised, and merging an adapter into it would lose "
            "much of the training. Name the unquantised base model with --base."
        )
    return _build(plan, False, progress)


def check_runnable(origin: Origin, device: str, progress: Progress = silent) -> None:
    """Refuse, from its config alone, a model that is not causal or that no device can hold."""
    if _kept(origin, device, False) is None:
        _plan(origin, device, False, progress)


def _request(origin: Origin, device: str, untrained: bool) -> object:
    """Return the key of a loaded model, which changes when a config or a layer is edited."""
    return device, untrained, origin.stamps, origin.identities()


def _kept(origin: Origin, device: str, untrained: bool) -> PreTrainedModel | None:
    """The model, if it is loaded already. If not, the latest one is released to make room."""
    if (held := origin.source.loaded) is not None and not untrained:
        refuse_unless_causal(held.config, origin.location.name, has_code=True)
        return held
    origin.checkpoint()  # Raises if the files have changed.
    request, model = _latest.get(origin, (None, None))
    if request == _request(origin, device, untrained):
        return model
    del model
    _release()
    return None


def _release() -> None:
    if _latest:
        _latest.clear()
        gc.collect()  # A model that is spread over cards refers to itself through its hooks.


def _plan(
    origin: Origin, device: str, untrained: bool, progress: Progress, as_saved: bool = False
) -> _Plan:
    trusted, devices = origin.options.trust_remote_code, candidate_devices(device)
    files = origin.source.files
    shards = find_shards(files, progress)
    if shards.format == "gguf":
        raise LmheadError(
            f"{files.label} is a GGUF model, which llama.cpp runs. Open the model that it was "
            "made from, or serve it with llama-server and give --endpoint."
        )
    progress("Loading the model", 0, 0)
    with quiet_transformers(), _load_errors(files.label), _consent(trusted):
        config = causal_config(files, trusted, progress)
        if not trusted:
            avoid_kernels(config, files.label)
        dtype = _dtype(config, as_saved or devices[0].type == "cuda")
        options = {"dtype": dtype, "trust_remote_code": trusted}
        with building, torch.device("meta"):
            outline = model_class(config).from_config(config, **options)
    size = outline.num_parameters() * dtype.itemsize
    quantised = getattr(config, "quantization_config", None)
    if quantised and not (untrained or quantised.get("dequantize")) and devices[0].type == "cuda":
        size = sum(files.size(name, progress) for name in shards.files)  # It stays packed.
    return _Plan(origin.source, shards, config, options, _placement(files.label, size, devices))


def _consent(trusted: bool) -> AbstractContextManager[None]:
    return nullcontext() if trusted else no_hub_kernels()


def _build(plan: _Plan, untrained: bool, progress: Progress) -> PreTrainedModel:
    source, adapted = plan.source, plan.source.adapted(progress)
    for location in () if untrained else source.locations:
        local_files(location, progress)
    progress("Loading the model", 0, 0)
    with (
        building,
        quiet_transformers(),
        _load_errors(source.weight_folders[-1].label),
        _consent(source.options.trust_remote_code),
        torch.random.fork_rng(devices=[]),
    ):
        model = _untrained(plan) if untrained else _trained(plan)
        if adapted:
            from lmhead_tui.inference.adapters import resize, with_adapter

            resize(model, adapted)
            model = model if untrained else with_adapter(model, adapted, *source.weight_folders)
    return model.eval().requires_grad_(False)


def _dtype(config: PreTrainedConfig, allow_half: bool) -> torch.dtype:
    """float32, or the half precision that the model was saved in, since the other may overflow."""
    saved = config.dtype or config.get_text_config().dtype
    if allow_half and saved in (torch.float16, torch.bfloat16):
        return torch.float16 if saved == torch.float16 else torch.bfloat16
    return torch.float32


def _placement(label: str, size: float, devices: list[torch.device]) -> dict[str, Any]:
    """The first of `devices` that holds the weights, or else all that have room."""
    free = {device: free_bytes(device) for device in devices}
    room = {device: int(count * _WEIGHTS_SHARE) for device, count in free.items() if count}
    if fitting := [device for device, count in room.items() if size <= count]:
        return {"device_map": {"": str(fitting[0])}}
    if size <= sum(room.values()):
        limits = {device.index: count for device, count in room.items()}
        return {"device_map": "auto", "max_memory": limits}
    raise TooLargeError(
        f"Running {label} takes about {size / _WEIGHTS_SHARE / 1e9:.1f} GB of memory, and "
        f"{sum(free.values()) / 1e9:.1f} GB is free on {', '.join(map(str, free))}. "
        "Choose another --device, or serve it and give --endpoint. Or run the same command on a "
        "larger machine, and bring the result here with `lmhead export -o review.json`."
    )


def _untrained(plan: _Plan) -> PreTrainedModel:
    from accelerate import dispatch_model, infer_auto_device_map

    # Made on the CPU, so that every machine draws the same weights.
    torch.default_generator.manual_seed(_SEED)
    model: PreTrainedModel = model_class(plan.config).from_config(plan.config, **plan.options)
    layout = plan.placement["device_map"]
    if layout == "auto":
        whole = list(model._no_split_modules or ())
        layout = infer_auto_device_map(model, plan.placement["max_memory"], whole)
    dispatch_model(model, layout)
    return model


def _trained(plan: _Plan) -> PreTrainedModel:
    source, shards, config = plan.source.files, plan.shards, plan.config
    file = shards.index_file or shards.files[0]
    if shards.format == "safetensors":
        config.transformers_weights = file
    elif not file.startswith("pytorch_model.bin"):
        raise LmheadError(
            f"transformers does not run weights from {source.describe(file)}. Save the model "
            "with save_pretrained, and open that folder."
        )
    model: PreTrainedModel
    with _without_adapter(source) as folder:
        model, report = model_class(config).from_pretrained(
            folder,
            config=config,
            use_safetensors=shards.format == "safetensors",
            use_kernels=False,  # They are code from the Hub.
            ignore_mismatched_sizes=True,  # To name them below.
            output_loading_info=True,
            **plan.options,
            **plan.placement,
        )
    if absent := sorted({*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])}):
        raise LmheadError(
            f"{source.label} lacks {counted(len(absent), 'tensor')} of the shape that its config "
            f"asks for, such as {absent[0]}, and the model would run on random weights. Open the "
            "folder or Hub id that holds the whole model."
        )
    if "disk" in getattr(model, "hf_device_map", {}).values():
        raise MemoryError
    return model


@contextmanager
def _without_adapter(source: Source) -> Iterator[Path]:
    """A view of a folder without the adapter in it, which transformers would load unasked."""
    if ADAPTER_CONFIG not in source.names:
        yield source.folder
        return
    with TemporaryDirectory() as view:
        for name in set(source.names) - {ADAPTER_CONFIG}:
            Path(view, name).symlink_to(source.folder / name)
        yield Path(view)


@contextmanager
def _load_errors(label: str) -> Iterator[None]:
    try:
        yield
    except LmheadError:
        raise
    except Exception as error:  # A damaged file, or a model's own code, can raise anything.
        if is_out_of_memory(error):
            raise LmheadError(
                f"Memory ran out while {label} was loading. Free some, or choose another --device."
            ) from error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise LmheadError(
            f"transformers cannot load {label} ({cause}). Check that its files are complete, "
            "and that what it needs is installed."
        ) from error
