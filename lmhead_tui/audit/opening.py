"""From what the user typed to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from lmhead_tui.analysis.inventory import cached_models
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.hub_models import hub_cache_models
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent


@dataclass(frozen=True)
class OpenOptions:
    """The options that every command which opens a model takes."""

    device: str = "auto"
    read: ReadOptions = field(default_factory=ReadOptions)
    refresh: bool = False
    lexicons: Sequence[Path] = ()
    confirm_head: bool = False
    """Whether to hash the head again, in case files of the same size and time have replaced it."""

    def up_to_date(self) -> Self:
        """Return the options that `check`, `report` and `sign` use, so as never to be stale."""
        return replace(self, refresh=True, confirm_head=True)


def find_origin(name: str, settings: OpenOptions, progress: Progress = silent) -> Origin:
    """Locate the named model, without analysing it."""
    location = locate(name, base=settings.read.base, refresh=settings.refresh, progress=progress)
    return Origin(location, settings.read, settings.refresh)


def open_model(name: str, settings: OpenOptions, progress: Progress = silent) -> AuditState:
    """Open the named model, and analyse it unless the cache has it."""
    progress("Finding the model", 0, 0)
    return model_from(find_origin(name, settings, progress), settings, progress)


def open_base(name: str, settings: OpenOptions, progress: Progress = silent) -> AuditState:
    """Open the model that --against names. It takes --tokenizer only if it has none of its own.

    Otherwise a changed tokenizer would be compared with itself, and its findings be inherited.
    """
    progress("Finding the model", 0, 0)
    own = replace(settings, read=replace(settings.read, tokenizer=None))
    origin = find_origin(name, own, progress)
    if settings.read.tokenizer:
        try:
            origin.tokenizer(progress)
        except LmheadError:
            origin = find_origin(name, settings, progress)
    return model_from(origin, settings, progress)


def model_from(origin: Origin, settings: OpenOptions, progress: Progress = silent) -> AuditState:
    """Open a model that is already located, and analyse it unless the cache has it."""
    lexicon = load_lexicon(settings.lexicons)  # A bad list is refused before the long work.
    if settings.confirm_head:
        origin.confirm_head(progress)
    return AuditState(origin, origin.analysis(settings.device, progress), lexicon, settings.device)


def known_models() -> dict[str, bool]:
    """Map the name of each model on this machine to whether it is analysed, those first."""
    analysed = [
        model.name
        for model in cached_models()
        if model.name and model.analysed and (model.revision or Path(model.name).exists())
    ]
    return {name: name in analysed for name in [*analysed, *hub_cache_models()]}
