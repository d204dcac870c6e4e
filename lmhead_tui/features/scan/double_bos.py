"""Notice the examples that open with BOS twice, as they pass on their way to the scan."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.data.examples import opens_with_two
from lmhead_tui.features.diagnose.data.layout import bos_of
from lmhead_tui.features.scan.occurrences import Occurrences
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.progress import Progress
from lmhead_tui.reading.data import Passage
from lmhead_tui.reading.records import Parts


class DoubleBos:
    def __init__(self, origin: Origin, progress: Progress) -> None:
        self.id: int | None = None
        self._twice = ""
        with suppress(LmheadError):  # The diagnosis reports settings that cannot be read.
            framing = read_framing(origin, progress)
            self.id = bos_of(framing, origin.source.settings(progress))
            self._twice = "" if self.id is None else 2 * framing.decode([self.id])

    def noting(
        self, items: Iterable[Passage | Parts], found: Occurrences, most_lines: int | None
    ) -> Iterator[Passage | Parts]:
        """Pass the items on, and add the line of each such example to `found`."""
        for item in items:
            if self._twice and isinstance(item, Parts):
                for part, line in zip(*item, strict=True):
                    if isinstance(part, str):
                        if part.startswith(self._twice):
                            found.add(line, most_lines)
                    elif opens_with_two(part, self.id):
                        found.add(line, most_lines)
            yield item
