"""The whole vocabulary, most like an untrained token first."""

from collections.abc import Sequence

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.selection import TokenOrder, ordered
from lmhead_tui.tui.text import ALERT, BOLD, DIM, GOOD, Line, line, wrapped
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.plot import Histogram
from lmhead_tui.tui.widgets.searchable import ask_for_filter
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import (
    TOKEN_HINTS,
    TokenTable,
    id_column,
    score_columns,
    token_column,
)
from lmhead_tui.vocabulary.table import KINDS
from lmhead_tui.wording import counted


class _KindTable(TokenTable):
    """The row with the key -1 - i heads the tokens of `KINDS[i]`."""

    def __init__(self, host: ModelScreen) -> None:
        session = host.session
        columns = [id_column(session), *score_columns(session), token_column(session)]
        super().__init__(host, columns, empty="No token passes this filter.")
        self.headings: dict[int, Line] = {}

    def row(self, key: int, columns: Sequence[Column]) -> Line:
        """Draw a token's row, or the heading of a kind."""
        return self.headings[key] if key < 0 else super().row(key, columns)


class GlitchesPane(TablePane):
    """Every token by its glitch score or its WPS, under a histogram of that figure."""

    HELP = (
        "Every token, starting with those that look most untrained: by lmhead's glitch score, or "
        "by the paper's WPS. The histogram shows all the scores, with counts on a log scale, and ╂ "
        "marks the cut. A score only raises a suspicion. Verifying settles it, and a ✓ replaces "
        "the ! of a token that the model can repeat."
    )
    HINTS = (
        *TOKEN_HINTS[:2],
        "verify verify",
        "verify_top verify all",
        "filter",
        "sort",
        "group",
        *TOKEN_HINTS[2:],
    )
    host: ModelScreen
    table: _KindTable

    def __init__(self, host: ModelScreen) -> None:
        super().__init__(host, _KindTable(host))
        self._order: TokenOrder = "glitch"
        self._filter = Filter()
        self._unfolded: set[int] | None = None
        """The kinds whose tokens are listed, or None while the list is not grouped."""
        self._list(keep=False)

    def heading(self) -> str:
        """Give the pane's title."""
        order = "by glitch score" if self._order == "glitch" else "lowest WPS first"
        return f"Glitch candidates ({', '.join([order, *self._filter.words])})"

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the counts, the histogram, and why the cursor's token is suspect."""
        model, key = self.host.model, self.table.key
        glitches, wps = model.analysis.glitches, model.wps
        if self._order == "glitch":
            count, rule = f"{model.likely.sum():,} likely", f"score of {glitches.cut:.3g} or more"
        else:
            count = counted(wps.candidates, "candidate")
            rule = f"WPS under {wps.threshold:.2f} (mean {wps.mean:.2f} - 2 x std {wps.std:.2f})"
        on_token = key is not None and key >= 0
        values = glitches.scores if self._order == "glitch" else model.spectrum.wps
        bars = self._histogram.draw(
            width - 1, height // 5, float(values[key]) if on_token else None
        )
        counts = line(" ", (count, ALERT), f": {rule}")
        if self._order == "glitch" and (fine := (model.likely & model.proven_fine).sum()):
            counts = line(
                " ", (count, ALERT), ", ", (f"{fine:,} of them verified fine ✓", GOOD), f": {rule}"
            )
        caveat = glitches.caveat if self._order == "glitch" else None
        return [
            counts,
            *(line(" ", text) for text in (wrapped(caveat, width - 1, ALERT) if caveat else ())),
            *(line(" ", text) for text in bars),
            self._explanation(key) if key is not None and on_token else line(""),
        ]

    def _explanation(self, token_id: int) -> Line:
        """Say why the token is suspect. What the model did comes first, as it outranks a score."""
        model = self.host.model
        reason = (f" {model.analysis.glitches.reason(token_id)}", DIM)
        probability = float(model.repeats[token_id])
        if probability >= GLITCH_BELOW:
            return line((" Verified fine: the model repeats it.", GOOD), reason)
        if probability < GLITCH_BELOW:
            return line((" Verified a glitch: the model cannot repeat it.", ALERT), reason)
        return line(reason)

    def _list(self, keep: bool) -> None:
        model = self.host.model
        glitches = model.analysis.glitches
        self._histogram = (
            Histogram(glitches.scores, glitches.cut, above=True, log=True)
            if self._order == "glitch"
            else Histogram(model.spectrum.wps, model.wps.threshold, above=False, log=True)
        )
        ids = ordered(model, self._order)
        if self._filter.words:
            ids = ids[self._filter.mask(model)[ids]]
        if self._unfolded is None:
            self.table.show(ids, keep)
            return
        rows = [np.empty(0, np.int64)]
        for code, kind in enumerate(KINDS):
            members = ids[model.vocabulary.kind_codes[ids] == code]
            if len(members):
                unfolded = code in self._unfolded
                counts = f"{counted(len(members), 'token')}, {model.likely[members].sum():,} likely"
                heading = line((f"{'▾' if unfolded else '▸'} {kind}  ", BOLD), counts)
                self.table.headings[-1 - code] = heading
                rows += [np.array([-1 - code]), members[: None if unfolded else 0]]
        self.table.show(np.concatenate(rows), keep)

    def do_sort(self) -> None:
        """Switch between the glitch score and WPS."""
        self._order = "wps" if self._order == "glitch" else "glitch"
        self._list(keep=False)

    def do_group(self) -> None:
        """Group the tokens by kind, or list them singly again."""
        self._unfolded = set() if self._unfolded is None else None
        self._list(keep=False)

    def do_filter(self) -> None:
        """Ask for a filter, and narrow the list by it."""

        def apply(chosen: Filter) -> None:
            self._filter = chosen
            self._list(keep=True)

        ask_for_filter(self.host, self._filter, apply)

    def do_open(self) -> None:
        """Open the token's detail, or on a heading fold or unfold its kind."""
        key = self.table.key
        if self._unfolded is None or key is None or key >= 0:
            self.table.do_open()
        else:
            self._unfolded ^= {-1 - key}
            self._list(keep=True)
