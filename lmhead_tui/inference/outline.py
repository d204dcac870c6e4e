"""Load a checkpoint's names and shapes into its architecture, with transformers as the judge.

Everything stays on the meta device, so no weight is read and no memory is taken.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel

from lmhead_tui.inference.architecture import building, model_class
from lmhead_tui.process_wide import quiet_transformers

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Outline:
    """What transformers reports. All names are the architecture's, after its own renaming."""

    architecture: str
    expected: dict[str, Shape]
    missing: list[str]
    unexpected: list[str]
    misshapen: dict[str, Shape]
    """The stored shape of each tensor that should have another."""
    head: str | None
    embedding: str | None


def load_outline(
    config: PreTrainedConfig, shapes: Mapping[str, Shape], trust_remote_code: bool
) -> Outline:
    """Raises whatever transformers does for a config that cannot be built."""
    tensors = {name: torch.empty(shape, device="meta") for name, shape in shapes.items()}
    with building, quiet_transformers(), torch.random.fork_rng(devices=[]):
        model, report = _architecture(config, trust_remote_code).from_pretrained(
            None,
            config=config,
            state_dict=tensors,
            device_map="meta",
            dtype=torch.float32,
            attn_implementation="eager",
            use_kernels=False,  # They are code from the Hub.
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    modules = {module: f"{name}.weight" for name, module in model.named_modules()}
    expected = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    # Buffers are left out, since the architecture gives each a value of its own that is not random.
    learned = [name for name, _ in model.named_parameters(remove_duplicate=False)]
    return Outline(
        type(model).__name__,
        expected,
        [name for name in learned if name in report["missing_keys"]],
        sorted(report["unexpected_keys"]),
        {name: tuple(stored) for name, stored, _ in sorted(report["mismatched_keys"])},
        modules.get(model.get_output_embeddings()),
        modules.get(_input_embeddings(model)),
    )


def _architecture(config: PreTrainedConfig, trust_remote_code: bool) -> Any:
    """The class that saved the model, or else the one that a user's Auto class would pick."""
    remote = [key for key in getattr(config, "auto_map", {}) if key.startswith("AutoModel")]
    if remote and trust_remote_code:
        auto = getattr(transformers, max(remote, key=lambda key: "CausalLM" in key))
    else:
        named = getattr(transformers, next(iter(config.architectures or ()), ""), None)
        is_model = isinstance(named, type) and issubclass(named, PreTrainedModel)
        if is_model and getattr(named, "config_class", None) is type(config):
            return named
        auto = model_class(config)
        if type(config) not in auto._model_mapping:
            auto = transformers.AutoModel
    with torch.device("meta"):
        return type(auto.from_config(config, trust_remote_code=trust_remote_code))


def _input_embeddings(model: PreTrainedModel) -> torch.nn.Module | None:
    try:
        return model.get_input_embeddings()
    except NotImplementedError:
        return None
