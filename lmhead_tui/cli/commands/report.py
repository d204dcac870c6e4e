"""`lmhead report`: one HTML page about a model and its review."""

from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import Ignore, ModelName, Reveal
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened, opened_base, watching
from lmhead_tui.export.report import write_report
from lmhead_tui.export.saving import check_destination


@command
def report(
    model: ModelName,
    *,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Write here.")
    ] = Path("report.html"),
    against: Annotated[
        str | None, typer.Option("--against", metavar="A", help="Compare with an earlier model.")
    ] = None,
    ignore: Ignore = None,
    run: Annotated[
        bool | None,
        typer.Option(
            "--run/--no-run",
            help="Run the model, or waive that. By default an earlier run is shown.",
        ),
    ] = None,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Write one self-contained HTML page about a model and its review.

    It first checks the Hub for a newer commit. By default, only a comparison runs the model.
    """

    check_destination(output)
    settings = settings.up_to_date()
    audited = opened(model, settings)
    earlier = opened_base(against, settings)
    with watching() as progress:
        write_report(
            audited,
            output,
            reveal=reveal,
            against=earlier,
            ignore=ignore or (),
            run=run,
            progress=progress,
        )
    tell(f"Wrote the report on {audited.label} to {output}.")
