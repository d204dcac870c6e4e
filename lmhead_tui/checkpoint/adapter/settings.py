"""What an adapter's config says, and whether it is of a kind that lmhead reads."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from lmhead_tui.checkpoint.config import Config, untied
from lmhead_tui.checkpoint.names import ADAPTER_CONFIG
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

MERGE_IT = "Merge it into its base (merge_and_unload in PEFT), save the result, and open that."

_KINDS = ("LORA", "TRAINABLE_TOKENS")
_PROMPT_KINDS = re.compile(r".*(PROMPT|PREFIX).*|P_TUNING|CPT|CARTRIDGE")
_CLASSIFIER_TASKS = ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS")
# With any of these, the model is not its base plus a product of two matrices for each layer.
_VARIANTS = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "megatron_config",
    "use_bdlora",
    "use_qalora",
)
# With these ways to start a LoRA, PEFT changes the base's weights as it loads the adapter.
_REWRITES_BASE = ("pissa", "olora", "corda", "loftq", "lora_ga", "astra")
_DEFAULT_RANK = _DEFAULT_ALPHA = 8


@dataclass(frozen=True)
class AdapterSettings:
    """The contents of an adapter_config.json."""

    label: str
    values: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Source, progress: Progress) -> Self:
        """Read the config in an adapter's folder, and refuse a kind that lmhead cannot apply."""
        if ADAPTER_CONFIG not in folder.names:
            raise LmheadError(
                f"{folder.label} holds an adapter's weights but no {ADAPTER_CONFIG}, which says "
                "how to apply them. Copy that file from the training run."
            )
        settings = cls(folder.label, folder.json(ADAPTER_CONFIG, progress))
        settings._refuse_other_kinds()
        return settings

    @property
    def base_name(self) -> str | None:
        """The base model's path or Hub id, with its revision if the adapter pins one."""
        name, revision = self.values.get("base_model_name_or_path"), self.values.get("revision")
        if not isinstance(name, str) or not name.strip():
            return None
        return f"{name}@{revision}" if revision and not name.startswith(("/", ".")) else name

    @property
    def rewrites_base(self) -> bool:
        """Whether PEFT changes the base's own weights before it adds the LoRA's terms."""
        return str(self.values.get("init_lora_weights")).lower().startswith(_REWRITES_BASE)

    @property
    def keeps_tie(self) -> bool:
        """Whether PEFT gives a tied head every change that it makes to the embedding."""
        return bool(self.values.get("ensure_weight_tying")) and not self.values.get("use_dora")

    @property
    def trains_rows_apart(self) -> bool:
        """Whether the head and the embedding each have their own trainable tokens."""
        ids = self.values.get("trainable_token_indices")
        return isinstance(ids, dict) and len(set(map(str, ids.values()))) > 1

    def saves_copy_of(self, module: str) -> bool:
        """Whether the adapter trained a copy of this module, which no tied module shares."""
        listed = self.values.get("modules_to_save")
        return isinstance(listed, list) and module.endswith(tuple(map(str, listed)))

    def rank(self, module: str) -> float:
        """The rank of the LoRA on a module."""
        return self._for_module(module, "rank_pattern", "r", _DEFAULT_RANK)

    def scale(self, module: str) -> float:
        """The factor by which the LoRA's term on a module is multiplied."""
        alpha = self._for_module(module, "alpha_pattern", "lora_alpha", _DEFAULT_ALPHA)
        rank = self.rank(module)
        return alpha / (math.sqrt(rank) if self.values.get("use_rslora") else rank)

    def trained_ids(self, module: str) -> list[int]:
        """The ids of the rows that the adapter trained in a module, in their stored order."""
        ids = self.values.get("trainable_token_indices") or self.values.get("token_indices")
        if isinstance(ids, dict):
            ids = next((one for name, one in ids.items() if module.endswith(name)), None)
        if not isinstance(ids, list) or any(type(one) is not int for one in ids):
            raise self.invalid(f"does not list the trained rows of {module}")
        return ids

    def invalid(self, fault: str) -> LmheadError:
        """An error for a config that cannot be the one that this adapter was saved with."""
        return LmheadError(
            f"{self.label}/{ADAPTER_CONFIG} {fault}. Restore the file that was saved with the "
            "adapter's weights."
        )

    def _for_module(self, module: str, patterns_key: str, key: str, default: int) -> float:
        value = self.values.get(key, default)
        try:
            for pattern, special in (self.values.get(patterns_key) or {}).items():
                if re.fullmatch(rf"(.*\.)?({pattern})", module):
                    value = special
                    break
            return float(value)
        except (re.error, AttributeError, TypeError, ValueError) as error:
            raise self.invalid(f"has no valid {key} and {patterns_key} for {module}") from error

    def _refuse_other_kinds(self) -> None:
        kind, task = self.values.get("peft_type"), self.values.get("task_type")
        if not isinstance(kind, str):
            raise self.invalid("has no peft_type, so PEFT cannot load it")
        if task in _CLASSIFIER_TASKS:
            raise LmheadError(
                f"{self.label} is the adapter of a classifier or a reward model ({task}). It "
                "writes no text, so it has no head to audit."
            )
        variant = next((key for key in _VARIANTS if self.values.get(key)), None)
        if kind not in _KINDS or variant:
            remedy = MERGE_IT
            if _PROMPT_KINDS.fullmatch(kind):
                remedy = "It leaves its base's weights as they are, so audit the base instead."
            described = f"{kind} with {variant}" if variant else kind
            raise LmheadError(
                f"{self.label} is an adapter of a kind that is not supported ({described}). "
                f"lmhead reads LoRA, DoRA and trainable tokens. {remedy}"
            )


def adapted_config(config: Config, added_rows: int, unties: bool) -> Config:
    """A base's config as it would be saved with the adapter merged in."""

    def grown(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: grown(name, one) for name, one in value.items()}
        return value + added_rows if key == "vocab_size" and type(value) is int else value

    settings = grown("", dict(config.settings))
    return Config(untied(settings) if unties else settings)
