"""The changes that a rule's fix can ask of a repair. `features/repair` writes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG


@dataclass(frozen=True)
class RepairStep:
    action: str
    """A short name for the kind of change, such as "add-stop-ids"."""
    reason: str
    ids: list[int]


@dataclass
class RowChanges:
    rows: int
    """How many rows there are afterwards."""
    tied: bool
    """Whether the head is still the embedding afterwards."""
    head: str
    """The head's tensor afterwards, which is a new one if it is being untied."""
    silence: set[int] = field(default_factory=set)
    fresh: dict[int, int | None] = field(default_factory=dict)
    """Each id that gets a made-up row, with the trained stop token to start from, if any."""
    non_finite: set[int] = field(default_factory=set)
    damaged: set[int] = field(default_factory=set)
    """Rows that no new row may be made from."""


@dataclass(kw_only=True)
class Changes:
    rows: RowChanges
    original: Mapping[str, dict[str, Any]]
    """The model's JSON files before the repair, by name."""
    stop_ids: Sequence[int]
    """The ids on which generation stopped before the repair."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The JSON files that change, by name."""
    special: set[int] = field(default_factory=set)
    """The tokens that the tokenizer must keep whole."""
    end_token: int | None = None
    """The token that must become the tokenizer's eos, for the engines that stop only on that."""
    steps: list[RepairStep] = field(default_factory=list)

    def step(self, action: str, reason: str, ids: Iterable[int] | None = None) -> None:
        """Describe a change. One on no tokens is dropped, unless it is not about tokens at all."""
        if (listed := sorted(ids or ())) or ids is None:
            self.steps.append(RepairStep(action, reason, listed))

    def current(self, file: str) -> dict[str, Any]:
        """Return a JSON file with the changes made so far."""
        return self.settings.get(file, self.original.get(file, {}))

    def add_stop_ids(self, ids: Iterable[int], reason: str) -> None:
        """Make generation stop on these ids too, and describe that as a step."""
        file = GENERATION_CONFIG if GENERATION_CONFIG in self.original else CONFIG
        changed = self.settings.get(file, {}).get("eos_token_id")
        held = changed if isinstance(changed, list) else list(self.stop_ids)
        if new := [token_id for token_id in ids if token_id not in held]:
            self.settings[file] = self.current(file) | {"eos_token_id": [*held, *new]}
        self.step("add-stop-ids", reason, new)
