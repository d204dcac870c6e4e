"""A study's charts and tables as lines of text. Free of Textual, so the command line shares it."""

from itertools import chain, cycle, repeat

from rich.cells import cell_len
from rich.style import Style

from lmhead_tui.features.logits.charts import Chart
from lmhead_tui.features.logits.tables import SummaryTable
from lmhead_tui.tui.text import BOLD, DIM, KEY, Line, fit, line, width_of, wrapped
from lmhead_tui.tui.widgets.plot import Plot, Series
from lmhead_tui.vocabulary.literal import literal

_OTHER_COLOURS = [Style(color=name) for name in ("yellow", "green", "blue", "red", "default")]
_MARKS = "ox+#*="


class Drawing:
    """A chart under its legend."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        styles = cycle([KEY, *_OTHER_COLOURS])
        # One dotted curve differs from the solid one. Several need a mark each.
        marks = chain([""], cycle(_MARKS)) if len(chart.curves) > 2 else repeat("")
        series = [
            Series(curve.x, curve.y, style, literal(curve.label), curve.dashed, mark)
            for curve, style, mark in zip(chart.curves, styles, marks, strict=False)
        ]
        self._keys = [Plot([one]).legend() for one in series] if len(series) > 1 else []
        # The first curve is the subject, so it is drawn last, over the others.
        self._plot = Plot(series[::-1], chart.log_x, chart.log_y)

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw the chart at this size."""
        legend: list[Line] = []
        for key in self._keys:
            if not legend or width_of(legend[-1] + key) > width + 2:
                legend.append(line(" "))
            legend[-1] += key
        legend = [fit(row, width) if width_of(row) <= width else _trimmed(row) for row in legend]
        if not (lines := self._plot.draw(width, height - len(legend))):
            return legend
        low, high = "".join(part.text for part in lines[-1]).rsplit(maxsplit=1)
        name = f"{self.chart.x_label}{' (log)' * self.chart.log_x}"
        axis = line((low + name.center(width - len(low) - len(high)) + high, DIM))
        return [*legend, *lines[:-1], axis]


def _trimmed(row: Line) -> Line:
    return line(row[:-1], row[-1].text.rstrip())


def table_lines(table: SummaryTable, width: int) -> list[Line]:
    """Draw a table as aligned lines."""
    titles = [str(heading) for heading in table.headings]
    cells = [titles, *([literal(cell) for cell in row] for row in table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    rows = [
        line(
            *(
                line(fit(line((cell, DIM) if row is titles else cell), room, right), "  ")
                for cell, room, right in zip(row, widths, table.numeric, strict=True)
            )
        )[:-1]
        for row in cells
    ]
    remark = wrapped(table.remark, width, DIM) if table.remark else []
    return [*wrapped(table.title, width, BOLD), *rows, *remark]
