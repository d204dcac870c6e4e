"""What features have found out about a model since its analysis, and left for the core to read."""

from collections.abc import Mapping
from functools import cached_property

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.repeats import Probabilities, Words, stored_repeats, stored_words
from lmhead_tui.analysis.sample import Sample, stored_sample
from lmhead_tui.analysis.usage import Usage, stored_usage
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, slot

_SUGGESTED_VERSION = 1


class StoredResults:
    """Cached results, each read on first use. A feature that renews one assigns it here."""

    def __init__(self, origin: Origin, rows: int) -> None:
        self._origin, self._rows = origin, rows

    @cached_property
    def repeats(self) -> Probabilities:
        """(V,) each token's probability of being repeated, or NaN if it is unverified."""
        return stored_repeats(self._origin, self._rows)

    @cached_property
    def words(self) -> Words:
        """The words inside which tokens were verified, by id."""
        return stored_words(self._origin, self._rows)

    def reread_repeats(self) -> None:
        """Read the results of verifying again, after more have been stored."""
        self.repeats = stored_repeats(self._origin, self._rows)
        vars(self).pop("words", None)

    @cached_property
    def usage(self) -> Usage | None:
        """The usage that the latest `logits` run measured, or None if there has been no run."""
        return stored_usage(self._origin)

    @cached_property
    def sample(self) -> Sample | None:
        """The largest sample of the model's own text, from which the topics get their shares."""
        return stored_sample(self._origin)

    @cached_property
    def suggested(self) -> dict[int, str]:
        """The category of each token that has been offered as a hidden suggestion."""
        return self._read_suggested()

    def add_suggested(self, categories: Mapping[int, str]) -> None:
        """Remember the categories under which these tokens were suggested."""
        if not categories.items() <= self.suggested.items():
            self.suggested = self._read_suggested() | self.suggested | dict(categories)
            listed = Contents({"suggested": list(self.suggested.items())}, {})
            self._origin.keep(self._suggested_slot(), listed)

    def _read_suggested(self) -> dict[int, str]:
        entry = self._suggested_slot().read()
        return dict(entry.facts["suggested"]) if entry else {}

    def _suggested_slot(self) -> Slot:
        return slot(
            self._origin.location.weights_stamp, "suggested", _SUGGESTED_VERSION, self._origin.key
        )
