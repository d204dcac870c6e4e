"""Which topics, or vectors, push the chosen next token of a prompt up or down."""

from typing import TYPE_CHECKING

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.explain.result import DEFAULT_PARTS, ExplainedToken, SplitBy
from lmhead_tui.features.explain.run import load_splitter, read_prompt
from lmhead_tui.features.explain.wording import part_label, rest_lines, standing
from lmhead_tui.features.logits.contexts import Prompter
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE
from lmhead_tui.tui.screens.logits.contexts import PositionsPane, PredictionsPane
from lmhead_tui.tui.screens.logits.host import LogitsHost
from lmhead_tui.tui.text import ALERT, DIM, GOOD, Line, bar, line
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.vocabulary.literal import literal

if TYPE_CHECKING:
    from lmhead_tui.features.explain.explainer import Explainer
    from lmhead_tui.features.explain.splits import ByTopic, ByVector

_BAR_CELLS = 8


class ExplanationPane(TablePane):
    """The parts that make up the logit of the chosen next token."""

    HELP = (
        "Why the chosen next token has its logit. Each row is what one of the token's topics adds "
        "or takes away, and the rows sum to its distance from the vocabulary's mean logit. "
        "A common word owes most of its logit to no topic. The other view splits it by vector."
    )
    HINTS = ("open", "view topics or vectors", "more more parts", "search name a token")
    host: LogitsHost

    def __init__(
        self, host: LogitsHost, positions: PositionsPane, predictions: PredictionsPane
    ) -> None:
        self._positions, self._predictions = positions, predictions
        self._splitters: dict[SplitBy, ByTopic | ByVector] = {}
        self._by: SplitBy = "topic"
        self._limit = DEFAULT_PARTS
        self._token: ExplainedToken | None = None
        self._shown_for: tuple[object, ...] = ()
        self._rows: list[tuple[float, str, Line]] = []
        columns = [
            Column("logit", 7, lambda row: f"{self._rows[row][0]:+.2f}"),
            Column("", _BAR_CELLS, self._bar),
            Column("from", 12, lambda row: line((self._rows[row][1], DIM)), right=False),
            Column("", 0, lambda row: self._rows[row][2]),
        ]
        super().__init__(host, Table(host, columns))
        self.do_search = predictions.do_search

    def load(self, prompter: Prompter, prompt: str, protocol: SamplingPlan) -> None:
        """Prepare the explanations in a job, since the first may have to find the topics."""
        host = self.host

        def work(progress: Progress) -> "Explainer":
            explainer = read_prompt(prompter, prompt, protocol, progress)
            self._load_splitter(self._by, progress)
            return explainer

        host.explainer, self.table.empty = None, "Working it out…"
        host.run_job(
            work,
            lambda explainer: setattr(host, "explainer", explainer),
            lambda why: setattr(self.table, "empty", why),
        )

    def _load_splitter(self, by: SplitBy, progress: Progress) -> None:
        if by not in self._splitters:
            self._splitters[by] = load_splitter(self.host.model, by, progress)

    def heading(self) -> str:
        """Give the pane's title."""
        return f"Why this token, by {self._by}"

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the lines above the table."""
        if self._token is None:
            return []
        return [line(" ", self.host.session.token(self._token.id), f": {standing(self._token)}")]

    def redraw(self) -> None:
        """Follow the chosen token and position, and draw."""
        explainer = self.host.explainer
        position, token_id = self._positions.table.key, self._predictions.table.key
        # The revision changes with a reveal, which changes the parts' names.
        wanted = (explainer, position, token_id, self._by, self.host.revision)
        if wanted != self._shown_for:
            same_token, self._shown_for = wanted[:-1] == self._shown_for[:-1], wanted
            self._token, self._rows = None, []
            if explainer and position is not None and token_id is not None:
                self._explain(explainer, position, token_id)
            self.table.show(range(len(self._rows)), keep=same_token)
        super().redraw()

    def _explain(self, explainer: "Explainer", position: int, token_id: int) -> None:
        splitter, is_hidden = self._splitters[self._by], self.host.session.is_hidden
        try:
            token = explainer.explain(position, token_id, splitter, self._limit, is_hidden)
        except LmheadError as error:  # The token's row is read from a file, which may have changed.
            self.table.empty = literal(str(error))
            return
        self._token = token
        self._rows = [(part.logit, part_label(part), line(part.name)) for part in token.parts]
        self._rows += [
            (logit, "the rest", line(words)) for logit, words in rest_lines(token, self._by)
        ]
        self.table.empty = "Its logit is the mean."

    def _bar(self, row: int) -> Line:
        logit, largest = self._rows[row][0], max(abs(one[0]) for one in self._rows)
        return bar(abs(logit) / (largest or 1), _BAR_CELLS, GOOD if logit >= 0 else ALERT)

    def do_open(self) -> None:
        """Open the topic or the vector of the cursor's row."""
        if self._token is None or self.table.cursor >= len(self._token.parts):
            self.host.say(f"This row is no single {self._by}, so there is nothing to open.")
            return
        part, session = self._token.parts[self.table.cursor], self.host.session
        if part.topic is not None:
            self.host.explorer.show_topic(session, part.topic)
        elif part.vector is not None:
            side = POSITIVE if part.pole == "positive" else NEGATIVE
            self.host.explorer.show_vector(session, part.vector, side)

    def do_view(self) -> None:
        """Switch between splitting the logit by topic and by vector."""
        other: SplitBy = "vector" if self._by == "topic" else "topic"
        self.host.refuse_while_busy()
        self.host.run_job(
            lambda progress: self._load_splitter(other, progress),
            lambda _: setattr(self, "_by", other),
        )

    def do_more(self) -> None:
        """List more parts."""
        if self._token and len(self._token.parts) == self._limit:
            self._limit += DEFAULT_PARTS

    def do_fewer(self) -> None:
        """List fewer parts."""
        self._limit = max(self._limit - DEFAULT_PARTS, DEFAULT_PARTS)
