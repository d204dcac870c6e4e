"""A checkpoint's cached analysis, and access to its head's rows and its tokenizer."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from lmhead_tui.analysis.head_hash import current_hash, file_identities
from lmhead_tui.analysis.inventory import ANALYSIS, forget_results, write_label
from lmhead_tui.analysis.result import FORMAT_VERSION, Analysis, from_entry, to_contents
from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.cache.slots import Slot, cache_key, locked, slot
from lmhead_tui.checkpoint.facts import ChangedFilesError, Location, ReadOptions
from lmhead_tui.checkpoint.locate import locate_tokenizer, relocate
from lmhead_tui.checkpoint.model_source import ModelSource, source_at
from lmhead_tui.checkpoint.tokenizer.detection import is_tokenizer_alone
from lmhead_tui.detect.glitch.result import SCORE_VERSION
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import Spectrum

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.head import Head
    from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource


class Origin:
    """The handle of one model: its source, and all that is cached about it."""

    def __init__(self, location: Location, options: ReadOptions, refresh: bool = False) -> None:
        self.location = location
        self.options = options
        other = locate_tokenizer(options.tokenizer, refresh) if options.tokenizer else None
        self._tokenizer_location = other
        choices = options.tensor, options.fold_norm
        tokenizer = other and (other.weights_stamp, other.inputs_stamp)
        self.key = cache_key(location.weights_stamp, location.inputs_stamp, *choices, tokenizer)
        """Names the matrix and the vocabulary: part of the key of whatever is derived from them."""
        # The key is kept in the entry, not in its name, so an outdated entry's SVD can be reused.
        settings = *choices, other and other.name, SCORE_VERSION
        self._slot = slot(location.weights_stamp, ANALYSIS, FORMAT_VERSION, *settings)
        self._source = source_at(location, options)
        self._head: Head | None = None
        self._tokenizer: TokenizerSource | None = None
        self._opened_entry: Entry | None = None
        """The analysis that was last handed out, which the files must go on matching."""
        self._confirmed = False
        """Whether the head has been hashed by this process."""
        self._identities: list[tuple[int, int]] = []

    @property
    def source(self) -> ModelSource:
        """The model's settings, files and tensors, which are read alike wherever they are kept."""
        return self._source

    @cached_property
    def adapter_hash(self) -> str | None:
        """The hash of the adapter, or None if the model is not one.

        It tells an adapter from its base and from other adapters, which may have the same head.
        """
        if not self.location.base:
            return None

        def compute() -> Contents:
            return Contents({"hash": self.source.adapter_hash()}, {})

        return self.derived("adapter", 1, file_identities(self.location), compute).facts["hash"]

    @property
    def stamps(self) -> list[str]:
        """The stamps of the checkpoint and of any `--tokenizer`, which change with any file."""
        return [one.stamp for one in (self.location, self._tokenizer_location) if one]

    @cached_property
    def has_weights(self) -> bool:
        """Whether there are weights, and not just a tokenizer."""
        return not is_tokenizer_alone(self.location)

    def require_weights(self) -> None:
        """Raise an error if only a tokenizer was given."""
        if not self.has_weights:
            raise LmheadError(
                f"This needs a model's weights, and {self.location.name} is only a tokenizer. "
                "Give the model's folder, weights file or Hub id."
            )

    def checkpoint(self) -> Location:
        """The files of the whole model, for work that needs more than its head."""
        self.require_weights()
        self.refuse_changed_files()
        return self.location

    def head(self, progress: Progress = silent) -> "Head":
        """Return the head, which is opened once. Raise if the files have changed since."""
        self.require_weights()
        self.refuse_changed_files()
        self._head = self._head or self.source.head(progress)
        return self._head

    def tokenizer(self, progress: Progress = silent) -> "TokenizerSource":
        """Return the tokenizer, which is loaded once."""
        if self._tokenizer is None:
            self.refuse_changed_files()
            self._tokenizer = self.source.tokenizer(progress)
        return self._tokenizer

    def cached_analysis(self) -> Analysis | None:
        """Return the analysis from the cache, or None if it is missing or out of date."""
        entry = self._slot.read()
        return self._open_entry(entry) if entry and self._is_current(entry) else None

    def analysis(self, device: str, progress: Progress = silent) -> Analysis:
        """Return the analysis from the cache, or compute it and store it there."""
        compute = partial(self._compute, device, progress)
        return self._open_entry(self._slot.read_or_compute(compute, progress, self._is_current))

    def confirm_head(self, progress: Progress = silent) -> None:
        """Forget all that is cached about these weights, unless the head still has the same hash.

        The cache knows local weights by size and mtime alone. Call this before `analysis`.
        """
        entry = self._slot.read()
        if entry and not self._has_head_of(entry, progress):
            forget_results(self.location)
            self._head = self._tokenizer = self._opened_entry = None
            self._source = source_at(self.location, self.options)
        self._confirmed = True

    def derived(
        self, kind: str, version: int, settings: object, compute: Callable[[], Contents]
    ) -> Entry | Contents:
        """A quick result, which is cached unless the cache cannot be written to.

        It outlives an edit that leaves the head and the vocabulary alone. One that also depends on
        configs or templates puts `location.stamp` in its `settings`.
        """
        place = self.derived_slot(kind, version, settings)
        if entry := place.read():
            return entry
        self.keep_if_unchanged(place, contents := compute())
        return contents

    def keep_if_unchanged(self, place: Slot, contents: Contents) -> None:
        """Cache a result, unless it may have read edited files or missed deleted ones."""
        if not self.is_gone() and self._present_location().stamp == self.location.stamp:
            self.keep(place, contents)

    def identities(self) -> list[tuple[int, int]]:
        """Return values that change with any edit of the weights, even one that keeps the mtime."""
        return [] if self.is_gone() else file_identities(self.location)

    def derived_slot(self, kind: str, version: int, settings: object) -> Slot:
        """Return the place of a `derived` result, for reading it without computing it."""
        # With --tokenizer, the chat template is outside `location`, so that stamp counts too.
        parts = self.key, SCORE_VERSION, settings, *self.stamps[1:]
        return slot(self.location.weights_stamp, kind, version, *parts)

    def keep(self, place: Slot, contents: Contents) -> None:
        """Store a result in the cache, and carry on if the cache cannot be written to."""
        with suppress(LmheadError), locked(place.path):
            write_label(self.location)
            place.write(contents)

    def _open_entry(self, entry: Entry) -> Analysis:
        self._opened_entry, self._identities = entry, file_identities(self.location)
        return from_entry(entry, self.location)

    def _is_current(self, entry: Entry) -> bool:
        return bool(entry.facts["key"] == self.key)

    def _compute(self, device: str, progress: Progress) -> Contents:
        self.confirm_head(progress)  # Before an outdated analysis's SVD is reused.
        write_label(self.location)
        contents = to_contents(self._analyse(device, progress))
        self.refuse_changed_files()
        facts = {**contents.facts, "key": self.key}
        if self._head:
            facts |= {"matrix": self._head.matrix_key, "span": self._head.span}
        return Contents(facts, contents.arrays)

    def _analyse(self, device: str, progress: Progress) -> Analysis:
        if not self.has_weights:
            from lmhead_tui.analysis.vocabulary_only import analyse_vocabulary

            return analyse_vocabulary(self.location, self.tokenizer(progress))
        progress("Loading torch", 0, 0)
        from lmhead_tui.analysis.run import analyse
        from lmhead_tui.compute.devices import choose_device

        chosen = choose_device(device)
        head, tokenizer = self.head(progress), self.tokenizer(progress)
        known = self._known_spectrum(head)
        analysis = analyse(self.location, head, tokenizer, chosen, progress, known)
        return replace(analysis, notes=(*analysis.notes, *head.embedding_notes(progress)))

    def _known_spectrum(self, head: "Head") -> Spectrum | None:
        """The spectrum of the same matrix, cached before a config or the tokenizer was edited."""
        earlier = self._slot.read()
        if earlier and earlier.facts.get("matrix") == head.matrix_key:
            return from_entry(earlier, self.location).spectrum
        return None

    def _has_head_of(self, entry: Entry, progress: Progress) -> bool:
        if all(part.revision for part in self.location.parts) or "span" not in entry.facts:
            return True  # A Hub commit cannot change, and a tokenizer alone has no head.
        fresh = source_at(self.location, self.options)
        found = current_hash(
            entry.facts["span"], lambda: fresh.head(progress).fingerprint(), progress
        )
        return found == entry.facts["fingerprint"]

    def _present_location(self) -> Location:
        return self.location if self.is_gone() else relocate(self.location)

    def is_gone(self) -> bool:
        """Tell whether the files have been deleted. What is open or cached can still be used."""
        return any(not (one.revision or os.path.lexists(one.name)) for one in self.location.parts)

    def refuse_changed_files(self) -> None:
        """Raise if the head or the vocabulary on this disk is no longer the one that was opened."""
        if self.is_gone():
            return
        opened, now = self.location, self._present_location()
        same = (now.weights_stamp, now.inputs_stamp) == (opened.weights_stamp, opened.inputs_stamp)
        if (
            same
            and self._opened_entry
            and (identities := file_identities(opened)) != self._identities
        ):
            # Other weights can have the same size and mtime.
            if same := self._has_head_of(self._opened_entry, silent):
                self._identities = identities
            else:
                forget_results(opened)  # So that opening it again analyses the new ones.
        if not same:
            raise ChangedFilesError(opened.name)

    def catch_up(self, progress: Progress = silent) -> None:
        """Pick up configs and templates edited since opening, and raise on any other change."""
        self.refuse_changed_files()
        if self._opened_entry and not self._confirmed:
            if not self._has_head_of(self._opened_entry, progress):
                forget_results(self.location)
                raise ChangedFilesError(self.location.name)
            self._confirmed = True
        self._take_in(self._present_location())

    def take_in_edits(self) -> None:
        """Pick up edited configs and templates. After any other change, keep what was opened."""
        if (now := self._present_location()).stamp != self.location.stamp or self.stamps[1:]:
            with suppress(ChangedFilesError):
                self.refuse_changed_files()
                self._take_in(now)

    def _take_in(self, now: Location) -> None:
        other = self._tokenizer_location
        if other and not other.revision and os.path.lexists(other.name):
            if (present := relocate(other)).inputs_stamp != other.inputs_stamp:
                raise ChangedFilesError(other.name)
            self._tokenizer_location = present
        if now != self.location or other:
            self._source = source_at(now, self.options)
        self.location = now
