"""An adapter's tensors, grouped by the module of the base model that each one changes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from lmhead_tui.checkpoint.stored import StoredTensor

_NAME = re.compile(
    r"""(?:base_model\.model\.)? (?P<module>.+?) \. (?:token_adapter\.)?
    (?P<part> (?:lora_|trainable_tokens_|base_layer\.|original_module\.|modules_to_save\.).+
            | [^.]+ )""",
    re.VERBOSE,
)
_ADAPTER_NAME = re.compile(r"\.default\b")


@dataclass(frozen=True)
class Module:
    """One module of the model, such as `model.layers.0.mlp.up_proj`, and its saved tensors."""

    name: str
    parts: dict[str, StoredTensor] = field(default_factory=dict)

    def part(self, *names: str) -> StoredTensor | None:
        """The first of these parts that the adapter saved."""
        return next((self.parts[name] for name in names if name in self.parts), None)

    @property
    def factors(self) -> tuple[StoredTensor, StoredTensor] | None:
        """The LoRA's matrices A and B, of shapes (r, inputs) and (outputs, r)."""
        first = self.part("lora_A.weight", "lora_embedding_A")
        second = self.part("lora_B.weight", "lora_embedding_B")
        return (first, second) if first and second else None

    @property
    def magnitudes(self) -> StoredTensor | None:
        """DoRA's length for each of the module's outputs."""
        return self.part("lora_magnitude_vector", "lora_magnitude_vector.weight")

    @property
    def trained_rows(self) -> StoredTensor | None:
        """The rows of the trainable tokens.

        Despite PEFT's name, they are whole rows, not deltas.
        """
        return self.part("trainable_tokens_delta")


def modules_of(tensors: Iterable[StoredTensor]) -> dict[str, Module]:
    """The modules that an adapter's tensors belong to, by name."""
    modules: dict[str, Module] = {}
    for tensor in tensors:
        match = _NAME.fullmatch(_ADAPTER_NAME.sub("", tensor.name))
        name, part = (match["module"], match["part"]) if match else (tensor.name, "weight")
        modules.setdefault(name, Module(name)).parts[part] = tensor
    return modules
