"""What `lmhead logits` prints for people."""

import shutil

from rich.text import Text

from lmhead_tui.audit.logits import Study
from lmhead_tui.audit.logits_charts import training_charts
from lmhead_tui.audit.logits_contexts import Contexts
from lmhead_tui.audit.logits_tables import describe_run, tables_of
from lmhead_tui.cli.output import print_table, say, token_cell
from lmhead_tui.tui.panes.logits_drawing import Drawing
from lmhead_tui.wording import figure

_MOST_FLAGGED = 20
_TOP_TOKENS = 3
_CHART_WIDTH, _CHART_HEIGHT = 76, 12


def print_study(study: Study, reveal: bool) -> None:
    say(f"{study.model.label}: {describe_run(study.geometry)}")
    for table in tables_of(study):
        _title(table.title)
        print_table(table.headings, table.rows)
        if table.remark:
            say(table.remark, "dim")
    if flagged := study.summary(reveal).flagged:
        _title("The highest probability that each flagged token reached")
        print_table(
            (">id", ">probability", "token"),
            (
                (str(token.id), figure(token.peak_probability, ".2g"), token_cell(token))
                for token in flagged[:_MOST_FLAGGED]
            ),
        )
        if len(flagged) > _MOST_FLAGGED:
            say(f"And {len(flagged) - _MOST_FLAGGED:,} more, which --json lists.", "dim")
    width = min(shutil.get_terminal_size().columns, _CHART_WIDTH)
    for chart in training_charts(study):
        _title(chart.title)
        for row in Drawing(chart).draw(width, _CHART_HEIGHT):
            say(Text.assemble(*((part.text, part.style or "") for part in row)))


def print_prompt(contexts: Contexts, reveal: bool) -> None:
    rows = []
    for context in contexts.every(reveal):
        fit = context.fits[contexts.cutoffs.lead]
        top = Text("  ").join(
            Text.assemble((f"{one.probability:.2f} ", "dim"), token_cell(one))
            for one in context.top[:_TOP_TOKENS]
        )
        rank = f"{context.next.rank:,}" if context.next else "-"
        figures = (f"{fit.alpha:.3f}", f"{fit.r2:.3f}", f"{context.entropy:.2f}", rank)
        rows.append((*figures, token_cell(context.token), top))
    print_table((">alpha", ">R²", ">entropy", ">next's rank", "after", "likeliest next"), rows)


def _title(title: str) -> None:
    say()
    say(title, "bold")
