"""The fix of a fault in a checkpoint's packaging, which changes files and no value of a tensor."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from lmhead_tui.features.diagnose.result import Fix, Problem

_KEY = "file_edits"


@dataclass(frozen=True)
class FileEdits:
    """A repair makes these first, since they may be what keeps the model from being analysed."""

    action: str
    """A short name for the repair's step, such as "rename-tensors"."""
    reason: str
    renames: dict[str, str] = field(default_factory=dict)
    """The new name of each tensor that gets one."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each JSON file, the keys to set. A key that is set to None is removed."""
    texts: dict[str, str] = field(default_factory=dict)
    """The whole text of each file to write."""
    copies: dict[str, str] = field(default_factory=dict)
    """The path to copy each file from."""
    removed: list[str] = field(default_factory=list)

    def as_fix(self, effect: str, ids: tuple[int, ...] = ()) -> Fix:
        """Return the fix that a problem carries. `effect` completes "`lmhead repair` ..."."""
        return Fix(effect, ids, {_KEY: asdict(self)})

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        """Return the edits that mend a problem, if its fix is of this kind."""
        held = problem.fix.details.get(_KEY) if problem.fix else None
        return cls(**held) if held else None
