"""Where an analysis comes from, and the way back to its head's rows and its tokenizer."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from lmhead_tui.analysis.inventory import ANALYSIS, write_label
from lmhead_tui.analysis.result import FORMAT_VERSION, Analysis, from_entry, to_contents
from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.cache.slots import Slot, cache_key, locked, slot
from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.tokenizer.detection import is_tokenizer_alone
from lmhead_tui.detect.glitch.result import SCORE_VERSION
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.head import Head
    from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource


class Origin:
    """A checkpoint, and how to read it. Only `head` and `tokenizer` load anything heavy."""

    def __init__(self, location: Location, options: ReadOptions, refresh: bool = False) -> None:
        self.location = location
        self.options = options
        tokenizer = options.tokenizer and locate(options.tokenizer, refresh=refresh).stamp
        self.key = cache_key(location.stamp, options.tensor, options.fold_norm, tokenizer)
        """Names the matrix and the vocabulary: part of the key of whatever is derived from them."""
        self._slot = slot(location.stamp, ANALYSIS, FORMAT_VERSION, self.key, SCORE_VERSION)
        self._head: Head | None = None
        self._tokenizer: TokenizerSource | None = None

    @cached_property
    def has_weights(self) -> bool:
        """False when only a tokenizer was given."""
        return not is_tokenizer_alone(self.location)

    def require_weights(self) -> None:
        if not self.has_weights:
            raise LmheadError(
                f"This needs a model's weights, and {self.location.name} is only a tokenizer. "
                "Give the model's folder, weights file or Hub id."
            )

    def checkpoint(self) -> Location:
        """The files of the whole model, for work that needs more than its head."""
        self.require_weights()
        return self.location

    def head(self, progress: Progress = silent) -> "Head":
        self.require_weights()
        from lmhead_tui.checkpoint.head import open_head

        if self._head is None:
            self._refuse_changed_files()
            self._head = open_head(self.location, self.options, progress)
        return self._head

    def tokenizer(self, progress: Progress = silent) -> "TokenizerSource":
        from lmhead_tui.checkpoint.tokenizer.loading import load_tokenizer

        self._tokenizer = self._tokenizer or load_tokenizer(self.location, self.options, progress)
        return self._tokenizer

    def cached_analysis(self) -> Analysis | None:
        entry = self._slot.read()
        return from_entry(entry) if entry else None

    def analysis(self, device: str, progress: Progress = silent) -> Analysis:
        """From the cache, or computed and put there."""

        def compute() -> Contents:
            write_label(self.location)
            analysis = self._analyse(device, progress)
            self._refuse_changed_files()
            return to_contents(analysis)

        return from_entry(self._slot.read_or_compute(compute, progress))

    def derived(
        self, kind: str, version: int, settings: object, compute: Callable[[], Contents]
    ) -> Entry | Contents:
        """A result of seconds, which is cached where the cache can be written to."""
        place = slot(self.location.stamp, kind, version, self.key, SCORE_VERSION, settings)
        if entry := place.read():
            return entry
        contents = compute()
        self.keep(place, contents)
        return contents

    def keep(self, place: Slot, contents: Contents) -> None:
        with suppress(LmheadError), locked(place.path):
            place.write(contents)

    def _analyse(self, device: str, progress: Progress) -> Analysis:
        if not self.has_weights:
            from lmhead_tui.analysis.vocabulary_only import analyse_vocabulary

            return analyse_vocabulary(self.location, self.tokenizer(progress))
        progress("Loading torch", 0, 0)
        from lmhead_tui.analysis.run import analyse
        from lmhead_tui.compute.devices import choose_device

        chosen = choose_device(device)
        head = self.head(progress)
        return analyse(self.location, head, self.tokenizer(progress), chosen, progress)

    def _refuse_changed_files(self) -> None:
        name = self.location.name
        if self.location.revision is None and locate(name).stamp != self.location.stamp:
            raise LmheadError(f"{name} has changed since it was opened. Open it again.")


class MemoryOrigin(Origin):
    """A head and a tokenizer that the caller holds. Nothing about them is cached."""

    def __init__(self, name: str, head: "Head", tokenizer: "TokenizerSource") -> None:
        super().__init__(Location(name, None, f"memory:{head.fingerprint()}"), ReadOptions())
        self._head, self._tokenizer = head, tokenizer
        self.has_weights = True

    def checkpoint(self) -> Location:
        raise LmheadError(
            "This needs the whole model, and only its head was given. "
            "Save the model to a folder, and open that."
        )

    def analysis(self, device: str, progress: Progress = silent) -> Analysis:
        return self._analyse(device, progress)

    def keep(self, place: Slot, contents: Contents) -> None:
        """A tensor in memory leaves nothing in the cache."""
