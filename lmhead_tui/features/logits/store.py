"""A run in the cache: its summary, and its contexts in pages. Free of torch."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from itertools import count, takewhile

from lmhead_tui.analysis.usage import Usage
from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.cache.slots import Slot, slot
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.measures import Measures
from lmhead_tui.features.logits.result import Geometry
from lmhead_tui.features.logits.sampling_plan import Cutoffs

_VERSION = 1
PAGE_CONTEXTS = 2048


@dataclass(frozen=True)
class RunAddress:
    """Where the run of one checkpoint's weights is cached."""

    stamp: str
    key: str
    """Names the tokenizer, the texts and the protocol."""
    random_init: bool = False

    @property
    def summary(self) -> Slot:
        """Return the cache slot of the run's summary."""
        return slot(self.stamp, "logits", _VERSION, self.key, self.random_init)

    def page(self, number: int) -> Slot:
        """Return the cache slot of one page of contexts."""
        return slot(self.stamp, "contexts", _VERSION, self.key, self.random_init, number)

    def read_page(self, number: int) -> Measures:
        """Read one page of contexts. If it is lost, drop the cached run and raise an error."""
        if (entry := self.page(number).read()) is None:
            self.summary.path.unlink(missing_ok=True)
            raise LmheadError("The cached contexts are damaged or were cleared. Run again.")
        return Measures(*(entry.array(field.name) for field in fields(Measures)))

    def remove_pages(self) -> None:
        """Delete the run's pages from the cache."""
        for path in takewhile(lambda path: path.exists(), (self.page(n).path for n in count())):
            path.unlink()


class PageWriter:
    """Writes contexts to the cache in pages. Use it only while the summary's lock is held."""

    def __init__(self, address: RunAddress) -> None:
        self._address = address
        self._held: list[Measures] = []
        self.starts = [0]
        """Each page's first context, and then their number."""

    def add(self, measures: Measures) -> None:
        """Add contexts, and write a page once there are enough."""
        self._held.append(measures)
        if sum(map(len, self._held)) >= PAGE_CONTEXTS:
            self.flush()

    def flush(self) -> None:
        """Write the contexts that are held as a page."""
        if self._held:
            page, self._held = Measures.joined(self._held), []
            self._address.page(len(self.starts) - 1).write(Contents({}, vars(page)))
            self.starts.append(self.starts[-1] + len(page))

    def pages(self) -> Iterator[Measures]:
        """Read back the pages that have been written."""
        return map(self._address.read_page, range(len(self.starts) - 1))


class Run:
    """A finished run. It holds one page of contexts at a time."""

    def __init__(self, address: RunAddress, entry: Entry) -> None:
        self.address = address
        self.geometry = geometry = Geometry.from_facts(entry.facts["geometry"])
        self.cutoffs = Cutoffs(geometry.k, tuple(fit.k for fit in geometry.fits))
        self.names: list[str] = entry.facts["names"]
        self.usage = Usage.of(entry) if entry.facts["has_usage"] else None
        self._starts: list[int] = entry.facts["starts"]
        self._open: tuple[int, Measures] | None = None

    @staticmethod
    def contents(
        geometry: Geometry, names: list[str], starts: list[int], usage: Usage | None
    ) -> Contents:
        """Pack a run's summary for the cache."""
        facts = {"names": names, "starts": starts, "has_usage": usage is not None}
        return Contents({"geometry": asdict(geometry), **facts}, vars(usage) if usage else {})

    def locate(self, context: int) -> tuple[Measures, int]:
        """The context's page, and its row there."""
        number = bisect_right(self._starts, context) - 1
        if self._open is None or self._open[0] != number:
            self._open = number, self.address.read_page(number)
        return self._open[1], context - self._starts[number]


def stored_run(address: RunAddress) -> Run | None:
    entry = address.summary.read()
    pages = range(len(entry.facts["starts"]) - 1) if entry else ()
    whole = entry and all(address.page(number).path.exists() for number in pages)
    return Run(address, entry) if entry and whole else None
