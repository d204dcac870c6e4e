"""What the user asks of a repair."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.writing.folder import check_vacant
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.repair.script import script_names
from lmhead_tui.inference.policy import RunPolicy


@dataclass(frozen=True, kw_only=True)
class Request:
    flagged: bool = False
    scripts: Sequence[str] = ()
    run: bool | None = None
    """Whether to run the model. By default it is run if its weights are here and fit."""
    output: str | PathLike[str] | None = None
    against: str | Origin | None = None
    """The base model, which shows more of the tokens that were never trained."""
    merges_only: bool = False
    """Keep to what llama.cpp and SentencePiece can follow, which retires fewer tokens."""
    reveal: bool = False
    keep_glitches: bool = False
    """Mend only the diagnosed problems, the padding, and whatever else is asked for."""

    @property
    def folder(self) -> Path | None:
        """The folder to write, or None for a plan."""
        return None if self.output is None else Path(self.output).expanduser()

    @property
    def policy(self) -> RunPolicy:
        """When the model is run. Writing a copy downloads the weights anyway."""
        return RunPolicy(True if self.folder and self.run is None else self.run)

    def check(self) -> None:
        """Refuse what can be refused without the model."""
        script_names(self.scripts)
        if self.output is not None and not str(self.output).strip():
            raise LmheadError("No folder was given. Give a new or empty one.")
        if self.folder:
            check_vacant(self.folder)

    def check_outside(self, origin: Origin) -> None:
        """Refuse a folder that lies inside the model's own."""
        source = Path(origin.location.name)
        if (
            self.folder
            and source.is_absolute()
            and source.resolve() in self.folder.resolve().parents
        ):
            raise LmheadError(
                f"{self.folder} lies inside the model's own folder, which a repair never changes. "
                "Give a folder outside it."
            )
