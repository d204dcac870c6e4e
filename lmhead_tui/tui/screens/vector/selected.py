"""The vector in view, which the curve, the list and the clusters all follow."""

from lmhead_tui.audit import decisions
from lmhead_tui.audit.vectors import PAPER_K, clusters_of
from lmhead_tui.spectrum.result import POLE_DEPTH
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.model_screen import ModelScreen

_K_STEPS = (2, 3, 4, *range(5, POLE_DEPTH + 1, 5))


class SelectedVector:
    """Which vector is in view, and how many tokens each of its clusters shows."""

    def __init__(self, host: ModelScreen, index: int = 0, k: int = PAPER_K) -> None:
        self._host = host
        self.index = index
        self.clusters = clusters_of(host.model, k)
        self.centred = False

    def select(self, index: int) -> None:
        """Select a vector, or the nearest one that exists."""
        self.index = max(min(index, len(self.clusters.ids) - 1), 0)

    def do_next(self) -> None:
        """Select the next vector."""
        self.select(self.index + 1)

    def do_previous(self) -> None:
        """Select the previous vector."""
        self.select(self.index - 1)

    def do_more(self) -> None:
        """Show more tokens in each cluster."""
        self._set_k(min((k for k in _K_STEPS if k > self.clusters.k), default=POLE_DEPTH))

    def do_fewer(self) -> None:
        """Show fewer tokens in each cluster."""
        self._set_k(max((k for k in _K_STEPS if k < self.clusters.k), default=_K_STEPS[0]))

    def do_centre(self) -> None:
        """Switch between VCS and centred VCS."""
        self.centred = not self.centred

    def annotate(self) -> None:
        """Ask for a note on the selected vector."""
        host, index = self._host, self.index
        earlier = host.model.review.vector_notes.get(index)
        shown = host.session.prose(earlier.note if earlier else None)

        def save(note: str) -> None:
            if note != shown:
                decisions.note_vector(host.model, index, note)

        host.ask([Field(f"Note on vector {index}", shown)], save)

    def _set_k(self, k: int) -> None:
        if k == self.clusters.k == POLE_DEPTH:
            self._host.say(f"The explorer shows up to {k} tokens. `lmhead vectors -k` lists more.")
        self.clusters = clusters_of(self._host.model, k)
