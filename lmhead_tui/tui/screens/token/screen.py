"""One token: its topics, its bytes, scores and review, its vectors, and its neighbours."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit import geometry
from lmhead_tui.audit.detail import spelling_facts, token_facts
from lmhead_tui.features.topics.result import NO_TOPICS, Topics
from lmhead_tui.features.topics.run import cached_topics
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import Line, facts, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane, TablePane, TextPane
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS, TokenTable, id_column, token_column
from lmhead_tui.vocabulary.literal import literal

_VECTORS = 30
_READING = "Reading the head…"
Geometry = tuple[list[tuple[int, float]], NDArray[np.int64], NDArray[np.float32]]


class FactsPane(TextPane):
    """One token's text, scores, decision and bytes."""

    HELP = "All that is known of one token. The keys that flag, dismiss and verify act on it."

    def __init__(self, host: ModelScreen, token_id: int) -> None:
        super().__init__(host, f"Token {token_id}", self._lines)
        self._session, self._token_id = host.session, token_id
        weighted = (
            "verify verify",
            "next_pane topics, vectors, neighbours",
        ) * host.model.has_weights
        self.HINTS = (*TOKEN_HINTS[:4], *weighted)
        only = TokenTable(host, keys=[token_id])
        self.do_flag, self.do_dismiss = only.do_flag, only.do_dismiss
        self.do_annotate, self.do_reveal = only.do_annotate, only.do_reveal
        self.do_blur, self.do_copy, self.do_verify = only.do_blur, only.do_copy, only.do_verify

    def _lines(self, width: int) -> list[Line]:
        session, key = self._session, self._token_id
        listed = token_facts(session.model, key, session.all_revealed or key in session.revealed)
        if not session.is_hidden(key):
            listed += spelling_facts(session.model, key)
        text = line(session.token(key), " ", session.mark(key))
        return facts([("Text", text), *((name, literal(value)) for name, value in listed)], width)


class ItsTopicsPane(TablePane):
    """The topics that hold the token."""

    HELP = (
        "The topics that hold this token, strongest first. The score is how far the token lies "
        "along the topic's axis, in standard deviations."
    )
    HINTS = ("open topic",)
    host: ModelScreen
    table: TopicTable

    def __init__(self, host: ModelScreen, token_id: int) -> None:
        super().__init__(host, TopicTable(host), "Its topics")
        self._token_id = token_id

    def load(self, topics: Topics) -> None:
        """List those of `topics` that hold the token."""
        table, scores = self.table, dict(topics.of_token(self._token_id))
        table.load(topics)
        score = Column("score", 5, lambda index: f"{scores[index]:.1f}")
        table.columns = [Column("#", 5, str), score, table.name_column()]
        table.empty = "No topic holds this token." if len(topics) else NO_TOPICS
        table.show(list(scores))

    def do_open(self) -> None:
        """Open the cursor's topic."""
        if self.table.key is not None:
            self.host.explorer.show_topic(self.host.session, self.table.key)


class EntriesPane(TablePane):
    """The vectors that the token lies furthest along."""

    HELP = (
        "The vectors that this token lies furthest along. The entry is its coordinate on the "
        "vector, and the sign says at which pole it lies."
    )
    HINTS = ("open clusters",)
    host: ModelScreen

    def __init__(self, host: ModelScreen) -> None:
        columns = [
            Column("#", 5, str),
            Column("entry", 8, lambda index: f"{self.entries[index]:+.4f}"),
            Column(" tokens at that pole", 0, self._pole),
        ]
        super().__init__(host, Table(host, columns, empty=_READING), "Its vectors")
        self.entries: dict[int, float] = {}

    def _side(self, index: int) -> int:
        return POSITIVE if self.entries[index] >= 0 else NEGATIVE

    def _pole(self, index: int) -> Line:
        ids = self.host.model.spectrum.poles.ids[index, self._side(index)].tolist()
        return line(" ", self.host.session.preview(ids, self.table.room - 1))

    def do_open(self) -> None:
        """Open the clusters of the cursor's vector."""
        if (index := self.table.key) is not None:
            self.host.explorer.show_vector(self.host.session, index, self._side(index))


class NeighboursPane(TablePane):
    """All the other tokens, nearest first."""

    HELP = "Every other token, most alike first, by the cosine of their rows less the mean row."
    HINTS = TOKEN_HINTS

    def __init__(self, host: ModelScreen) -> None:
        cosine = Column("cosine", 6, lambda key: f"{self.cosines[key]:.3f}")
        columns = [id_column(host.session), cosine, token_column(host.session)]
        super().__init__(host, TokenTable(host, columns, empty=_READING), "Its neighbours")
        self.cosines: NDArray[np.float32] = np.empty(0, np.float32)


class TokenScreen(ModelScreen):
    """The detail of one token."""

    DEFAULT_CSS = """
    TokenScreen FactsPane { height: 3fr; }
    TokenScreen ItsTopicsPane, TokenScreen NeighboursPane { height: 2fr; }
    TokenScreen.-wide #panes Pane { height: 100%; row-span: 1; }
    """

    def __init__(self, session: Session, token_id: int) -> None:
        super().__init__(session)
        self._token_id = token_id
        self.facts = FactsPane(self, token_id)
        self.entries, self.neighbours = EntriesPane(self), NeighboursPane(self)
        self.topics = ItsTopicsPane(self, token_id)
        from_weights = [self.entries, self.neighbours, self.topics]
        self.panes = [self.facts, *from_weights * self.model.has_weights]
        self.set_class(len(self.panes) == 1, "-one-pane")

    def layout_order(self) -> Sequence[Pane]:
        """List the panes in the order in which the layout places them."""
        order = [self.topics, self.facts, self.neighbours, self.entries]
        return [pane for pane in order if pane in self.panes]

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Choose the panes for a small terminal."""
        if self.entries.active:
            return [self.entries]
        return [self.facts, self.neighbours if self.neighbours.active else self.topics]

    def on_mount(self) -> None:
        """Begin to read the head, which the vectors and the neighbours need."""
        if not self.model.has_weights:
            return
        if (topics := cached_topics(self.model)) is not None:
            self.topics.load(topics)
        self.run_job(self._measure, self._show, self._fail, background=True)

    def do_cancel(self) -> None:
        """Stop a job that the user began, or else go back, though the panes are still filling."""
        if all(job.background for job in self.jobs):
            self.do_back()
        else:
            super().do_cancel()

    def _measure(self, progress: Progress) -> Geometry:
        entries = geometry.strongest_vectors(self.model, self._token_id, _VECTORS, progress)
        return entries, *geometry.neighbours(self.model, self._token_id, progress)

    def _show(self, measured: Geometry) -> None:
        entries, nearest, self.neighbours.cosines = measured
        self.entries.entries = dict(entries)
        self._explain("There are none.")
        self.entries.table.show(list(self.entries.entries))
        self.neighbours.table.show(nearest)
        if self.topics.table.topics is None:  # After the rest, which takes far less time.
            self.with_topics(self.topics.load, partial(setattr, self.topics.table, "empty"))

    def _fail(self, why: str) -> None:
        self._explain(why)
        if self.topics.table.topics is None:
            self.topics.table.empty = why

    def _explain(self, why_empty: str) -> None:
        self.entries.table.empty = self.neighbours.table.empty = why_empty
