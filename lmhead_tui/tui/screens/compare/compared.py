"""The comparison in view, which all of the compare screen's panes draw."""

from dataclasses import replace

from lmhead_tui.features.compare.answer import Answer
from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.pair import Pair, PairedModel
from lmhead_tui.features.compare.paired_vectors import pair_vectors, pairings_of
from lmhead_tui.features.compare.result import Comparison, Pairing, VectorPair
from lmhead_tui.features.compare.run import describe_pair
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import POLE_DEPTH
from lmhead_tui.tui.session import Session

_K_STEP = 5


class _SideSession(Session):
    """One side's tokens. Revealing all holds for both sides, and for the screen behind."""

    def __init__(self, model: PairedModel, opened: Session) -> None:
        self._opened = opened
        super().__init__(model, opened.settings, opened.all_revealed)

    @property
    def all_revealed(self) -> bool:
        """Whether all is revealed, which the two models share."""
        return self._opened.all_revealed

    @all_revealed.setter
    def all_revealed(self, revealed: bool) -> None:
        """Whether all is revealed, which the two models share."""
        self._opened.all_revealed = revealed


class Compared:
    """`opened` is the session of B or, if `swapped`, of A."""

    def __init__(
        self,
        pair: Pair,
        answer: Answer,
        pairing: Pairing,
        opened: Session,
        swapped: bool,
        progress: Progress,
    ) -> None:
        self.pair, self.answer = pair, answer
        self.a, self.b = _SideSession(pair.a, opened), _SideSession(pair.b, opened)
        self.index = 0
        self.comparison: Comparison
        self._describe(pairing, progress)
        own, other = (self.a, self.b) if swapped else (self.b, self.a)
        own_model, other_model = (pair.a, pair.b) if swapped else (pair.b, pair.a)
        own.revealed, own.suggested = opened.revealed, opened.suggested
        other.suggested = {
            int(other_model.shared.ids[place]): category
            for token_id, category in opened.suggested.items()
            if (place := own_model.shared.places[token_id]) != ABSENT
        }

    @property
    def vector(self) -> VectorPair:
        """The selected vector of A, with its counterpart in B."""
        return self.comparison.vectors[self.index]

    def refresh(self) -> None:
        """A blur or a verification changes which tokens are sensitive or glitches."""
        if any(now is not then for now, then in zip(self._sources(), self._seen, strict=True)):
            self._describe(self.comparison.pairing)

    def take_in(self, answer: Answer) -> None:
        """Show an answer that has come in later than the tables."""
        self.answer = answer
        self._describe(self.comparison.pairing)

    def select(self, index: int) -> None:
        """Select a vector, or the nearest one that exists."""
        self.index = max(min(index, self.pair.n - 1), 0)

    def do_next(self) -> None:
        """Select the next vector."""
        self.select(self.index + 1)

    def do_previous(self) -> None:
        """Select the previous vector."""
        self.select(self.index - 1)

    def do_view(self) -> None:
        """Pair the two models' vectors in the next way."""
        pairings = pairings_of(self.pair)
        pairing = pairings[(pairings.index(self.comparison.pairing) + 1) % len(pairings)]
        vectors = pair_vectors(self.pair, pairing, reveal=False)
        self.comparison = replace(self.comparison, pairing=pairing, vectors=vectors)

    def do_more(self) -> None:
        """Show more tokens in each cluster."""
        self._set_k(max(min(self.pair.k + _K_STEP, POLE_DEPTH), self.pair.k))

    def do_fewer(self) -> None:
        """Show fewer tokens in each cluster."""
        self._set_k(min(max(self.pair.k - _K_STEP, _K_STEP), self.pair.k, POLE_DEPTH))

    def _set_k(self, k: int) -> None:
        self.pair = replace(self.pair, k=min(k, len(self.pair.a.shared.ids)))
        self._describe(self.comparison.pairing)

    def _describe(self, pairing: Pairing, progress: Progress = silent) -> None:
        self._seen = self._sources()
        # The panes take only ids and figures from it, and the long lists from the pair.
        self.comparison = describe_pair(self.pair, self.answer, 1, pairing, False, progress)

    def _sources(self) -> list[object]:
        a, b = self.pair.a, self.pair.b
        return [a.sensitivity, b.sensitivity, a.repeats, b.repeats]
