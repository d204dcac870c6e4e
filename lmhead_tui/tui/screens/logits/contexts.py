"""The positions of a text or a prompt, and what the model's logits were at each."""

import re
from collections.abc import Sequence

import numpy as np

from lmhead_tui.audit.naming import id_of_text
from lmhead_tui.features.logits.charts import context_spectrum
from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.features.logits.measures import NO_TOKEN
from lmhead_tui.features.logits.tables import describe_run
from lmhead_tui.tui.screens.logits.drawing import Drawing
from lmhead_tui.tui.screens.logits.host import LogitsHost
from lmhead_tui.tui.text import DIM, Line, bar, line, width_of
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.pane import Pane, TablePane
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS, TokenTable, id_column, token_column
from lmhead_tui.vocabulary.literal import literal


class PositionsPane(TablePane):
    """The positions of a text, each with the fit of its sorted logits."""

    HELP = (
        "Each row is a position in the text. Sorted by rank r, its logits fall along the line "
        "mu - alpha ln r. The rank column says where the model placed the token that came next."
    )
    HINTS = ("type type a text", "run run on files", "pane_4 explanation", "open next token")
    host: LogitsHost

    def __init__(self, host: LogitsHost) -> None:
        super().__init__(host, Table(host))
        self.contexts: Contexts | None = None

    def show(self, contexts: Contexts) -> None:
        """List these positions."""

        def fitted(name: str) -> Column:
            def cell(index: int) -> str:
                page, row = contexts.locate(index)
                return f"{page.fit_column(name, contexts.cutoffs.k_index)[row]:.3f}"

            return Column({"r2": "R²"}.get(name, name), 6, cell)

        def entropy(index: int) -> str:
            page, row = contexts.locate(index)
            return f"{page.entropy[row]:.2f}"

        def rank(index: int) -> str:
            page, row = contexts.locate(index)
            return "-" if page.ids[row, -1] == NO_TOKEN else f"{page.ranks[row]:,}"

        self.contexts = contexts
        self.table.columns = [
            Column("#", len(str(contexts.count)), str),
            fitted("alpha"),
            fitted("r2"),
            Column("entropy", 7, entropy),
            Column("rank", 7, rank),
            Column(" text so far", 0, lambda index: self._text_before(contexts, index)),
        ]
        self.table.show(np.arange(contexts.count))

    def heading(self) -> str:
        """Give the pane's title."""
        if self.contexts is None or self.table.key is None:
            return "Positions"
        page, row = self.contexts.locate(self.table.key)
        return f"Positions in {self.contexts.files[page.texts[row]]}"

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the lines above the table."""
        study = self.host.study
        if study is None or self.contexts is not study.contexts:
            return []
        return [line((f" {literal(describe_run(study.geometry))}", DIM))]

    def _text_before(self, contexts: Contexts, index: int) -> Line:
        """Draw as many of the latest tokens as fit, with the newest at the right."""
        page, row = contexts.locate(index)
        shown: Line = []
        for token_id in page.ids[row, -2::-1].tolist():
            token = [] if token_id == NO_TOKEN else self.host.session.token(token_id)
            if shown and width_of(token + shown) >= self.table.room:
                break
            shown = token + shown
        return line(" " * max(self.table.room - width_of(shown), 1), shown)

    def do_open(self) -> None:
        """Go on to the predictions, or with no text yet ask for one."""
        if self.contexts is None:
            self.host.perform("run")
        else:
            self.host.do_next_pane()


class SortedLogitsPane(Pane):
    """A plot of one position's sorted logits, with the fitted line."""

    HELP = "This position's sorted logits against log rank, with the line fitted to the top K."
    HINTS = ("next next position", "type type a text", "run run on files")

    def __init__(self, host: LogitsHost, positions: PositionsPane) -> None:
        super().__init__(host)
        self._positions = positions
        self._chart: tuple[Contexts, int, Drawing] | None = None

    def heading(self) -> str:
        """Give the pane's title."""
        contexts, index = self._positions.contexts, self._positions.table.key
        if contexts is None or index is None:
            return "Sorted logits"
        page, row = contexts.locate(index)
        mu, alpha, r2 = (
            page.fit_column(n, contexts.cutoffs.k_index)[row] for n in ("mu", "alpha", "r2")
        )
        return f"Sorted logits: alpha {alpha:.3f}, mu {mu:.2f}, R² {r2:.3f}"

    def handlers(self) -> list[object]:
        """List the objects whose `do_` methods answer keys, in order."""
        return [self, self._positions.table]

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the lines that fill this size."""
        contexts, index = self._positions.contexts, self._positions.table.key
        if contexts is None or index is None:
            return self._positions.table.draw(width, height, active=False)
        if self._chart is None or self._chart[:2] != (contexts, index):
            self._chart = contexts, index, Drawing(context_spectrum(contexts, index))
        return self._chart[2].draw(width, height)


class PredictionsPane(TablePane):
    """The likeliest next tokens at the position in view."""

    HELP = (
        "The likeliest next tokens at this position, and the one that really came next (←). "
        "For a text that you typed, pane 4 explains the chosen one, and a search adds any "
        "token that you name."
    )
    HINTS: Sequence[str] = ("next next position", *TOKEN_HINTS)
    TYPED_HINTS = ("pane_4 explanation", "search name a token", "view topics or vectors", *HINTS)
    host: LogitsHost
    table: TokenTable

    def __init__(self, host: LogitsHost, positions: PositionsPane) -> None:
        self._positions = positions
        self._shown: tuple[Contexts, int] | None = None
        self._chances: dict[int, float] = {}
        self._came_next = NO_TOKEN
        self._named: list[int] = []
        columns = [
            id_column(host.session),
            Column("chance", 8, lambda key: f"{self._chances[key]:.3g}"),
            Column("", 12, lambda key: bar(self._chances[key], 12)),
            Column("", 1, lambda key: "←" * (key == self._came_next)),
            token_column(host.session),
        ]
        super().__init__(host, TokenTable(host, columns, empty=""), "Next token")

    def redraw(self) -> None:
        """Follow the position in view, and draw."""
        contexts, index = self._positions.contexts, self._positions.table.key
        if contexts is not None and index is not None and self._shown != (contexts, index):
            self._shown, (page, row) = (contexts, index), contexts.locate(index)
            top = page.top_ids[row].tolist(), page.top_probabilities[row].tolist()
            self._chances, self._came_next = dict(zip(*top, strict=True)), int(page.ids[row, -1])
            if self._came_next != NO_TOKEN:
                self._chances.setdefault(self._came_next, float(np.exp(-page.nll[row])))
            self.table.show(list(self._chances))
        self._add_named()
        super().redraw()

    def _add_named(self) -> None:
        """List the likeliest tokens, and any that the user has named."""
        explainer, position = self.host.explainer, self._positions.table.key
        missing = [token_id for token_id in self._named if token_id not in self._chances]
        if missing and explainer and position is not None:
            chances = explainer.probabilities(position, self.host.protocol.temperature)
            self._chances |= {token_id: float(chances[token_id]) for token_id in missing}
            self.table.show(list(self._chances), keep=True)

    def do_search(self) -> None:
        """Search the list or, for a typed text, add a token to it by name."""
        host = self.host

        def add(typed: str) -> None:
            if re.fullmatch(r"#[0-9]{1,18}", typed):
                (token_id,) = host.model.checked_ids([int(typed[1:])])
            else:
                token_id = id_of_text(host.model, typed, host.session.all_revealed)
            self._named.append(token_id)
            self._add_named()
            self.table.move_to_key(token_id)

        if host.explainer is None:
            self.table.do_search()
        else:
            host.ask(
                [Field("Explain", hint="A token's text, with its leading space, or #id.")], add
            )
