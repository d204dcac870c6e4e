"""Origins for models and heads that are held in memory. Nothing about them is cached on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot
from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.memory_source import HeadSource, MemorySource, undisturbed
from lmhead_tui.checkpoint.model_source import ModelSource
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent


class _MemoryOrigin(Origin):
    def __init__(self, name: str, source: ModelSource) -> None:
        super().__init__(Location(name, None, f"memory:{uuid4()}"), source.options)
        self._held = source
        self._analysis: Analysis | None = None
        self.has_weights = True

    @property
    def source(self) -> ModelSource:
        """The model or head that is held in memory."""
        return self._held

    def checkpoint(self) -> Location:
        """Raise an error, since a model in memory has no files."""
        held = "a model in memory" if self.source.is_whole else "only its head"
        raise LmheadError(
            f"This needs the whole model's files, and {held} was given. "
            "Save the model to a folder, and open that."
        )

    def cached_analysis(self) -> Analysis | None:
        """Return the analysis if this object has already made it."""
        return self._analysis

    def analysis(self, device: str, progress: Progress = silent) -> Analysis:
        """Return the analysis, which is computed on the first call."""
        self._analysis = self._analysis or self._analyse(device, progress)
        return self._analysis

    def keep(self, place: Slot, contents: Contents) -> None:
        """Store nothing, since weights in memory can change at any time."""

    def is_gone(self) -> bool:
        return True


def head_origin(name: str, head: object, tokenizer: object) -> Origin:
    """The origin of a head and a tokenizer alone."""
    return _MemoryOrigin(name, HeadSource(head, tokenizer))


@contextmanager
def model_origin(
    model: object, tokenizer: object, options: ReadOptions | None = None
) -> Iterator[Origin]:
    """The origin of a transformers or PEFT model as it is now, for the length of the block.

    The model is in eval mode meanwhile. Afterwards its modes and the random state are restored.
    """
    source = MemorySource(model, tokenizer, options or ReadOptions())
    with undisturbed(source.loaded):
        yield _MemoryOrigin(source.files.label, source)
