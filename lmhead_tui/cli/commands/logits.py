"""`lmhead logits`: the shape of the sorted logits on text."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.contexts import check_csv_destination, save_contexts, write_contexts
from lmhead_tui.features.logits.charts import training_charts
from lmhead_tui.features.logits.conclusion import conclusion
from lmhead_tui.features.logits.contexts import Contexts, Prompter
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import Study, study_logits
from lmhead_tui.features.logits.tables import describe_run, tables_of
from lmhead_tui.tui.screens.logits.drawing import Drawing
from lmhead_tui.wording import Numeric, counted, figure

_MOST_FLAGGED = 20
_TOP_TOKENS = 3
_CHART_WIDTH, _CHART_HEIGHT = 76, 12


def _option(name: str, metavar: str, help: str, default: str | bool = False) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=default)


@command
def logits(
    name: ModelName,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="TEXT_FILE",
            help="Text or data sets, as scan reads them.",
            show_default="built-in text",
        ),
    ] = None,
    *,
    contexts: Annotated[
        int | None, _option("--contexts", "N", "At most N, spread evenly over the files.", "all")
    ] = None,
    context_length: Annotated[
        int | None, _option("--context-length", "N", "Tokens that the model reads at once.", "128")
    ] = None,
    stride: Annotated[
        int | None,
        _option("--stride", "N", "Positions measured in each pass. The paper has 1.", "32"),
    ] = None,
    k: Annotated[
        int | None, _option("-k", "K", "Also fit the top K logits, and show that first.", "500")
    ] = None,
    temperature: Annotated[
        float, _option("--temperature", "T", "Divide the logits by T.", True)
    ] = 1.0,
    random_init: Annotated[
        bool, typer.Option("--random-init", help="Run the same architecture untrained.")
    ] = False,
    revisions: Annotated[
        list[str] | None,
        _option("--revision", "R,R", "Follow training through these revisions on the Hub."),
    ] = None,
    checkpoints: Annotated[
        list[str] | None,
        _option("--checkpoint", "FOLDER", "Follow training through the checkpoints in FOLDER."),
    ] = None,
    prompt: Annotated[
        str | None, _option("--prompt", "TEXT", "Show each position of this text instead.")
    ] = None,
    csv: Annotated[
        Path | None, _option("--csv", "FILE", "Write a row for each context. - is stdout.")
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Fit z(r) = mu - alpha ln r to the sorted logits on text, beside what noise gives.

    It also measures how much the text uses each vector and each flagged token. Runs are cached.
    """

    protocol = SamplingPlan(contexts, context_length, stride, k, temperature)
    if prompt is not None and (files or contexts or stride or revisions or checkpoints):
        raise LmheadError(
            "--prompt takes no text file, --contexts, --stride, --revision or --checkpoint."
        )
    if (to_stdout := csv == Path("-")) and as_json:
        raise LmheadError("JSON and CSV cannot share stdout. Give --csv a file's name.")
    if csv and not to_stdout:
        check_csv_destination(csv)
    model, study = opened(name, settings), None
    with watching() as progress:
        texts = texts_for(model, files or (), progress)
    for warning in (warning for text in texts for warning in text.warnings):
        tell(f"Warning: {warning}")

    with watching() as progress:
        if prompt is None:
            study = study_logits(
                model,
                texts,
                protocol,
                random_init=random_init,
                checkpoints=checkpoints or (),
                revisions=" ".join(revisions or ()).replace(",", " ").split(),
                progress=progress,
            )
            read = study.contexts
        else:
            read = Prompter(model, random_init).read(prompt, protocol, progress)
        if csv and not to_stdout:
            save_contexts(read, csv, reveal, progress)

    if to_stdout:
        write_contexts(read, sys.stdout, reveal)
    elif as_json:
        print_json(study.summary(reveal) if study else [*read.every(reveal)])
    elif study:
        print_study(study, reveal)
    else:
        print_prompt(read, reveal)
    if csv and not to_stdout:
        tell(f"Wrote {counted(read.count, 'context')} to {csv}.")


def print_study(study: Study, reveal: bool) -> None:
    say(conclusion(study.geometry), "bold")
    say(f"{study.model.label}: {describe_run(study.geometry)}")
    for table in tables_of(study):
        _title(table.title)
        print_table(table.headings, table.rows)
        if table.remark:
            say(table.remark, "dim")
    if flagged := study.summary(reveal).flagged:
        _title("The highest probability that each flagged token reached")
        print_table(
            (Numeric("id"), Numeric("probability"), "token"),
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
        fit = context.fits[contexts.cutoffs.k_index]
        top = Text("  ").join(
            Text.assemble((f"{one.probability:.2f} ", "dim"), token_cell(one))
            for one in context.top[:_TOP_TOKENS]
        )
        rank = f"{context.next.rank:,}" if context.next else "-"
        figures = (f"{fit.alpha:.3f}", f"{fit.r2:.3f}", f"{context.entropy:.2f}", rank)
        rows.append((*figures, token_cell(context.token), top))
    print_table(
        (
            Numeric("alpha"),
            Numeric("R²"),
            Numeric("entropy"),
            Numeric("next's rank"),
            "after",
            "likeliest next",
        ),
        rows,
    )


def _title(title: str) -> None:
    say()
    say(title, "bold")
