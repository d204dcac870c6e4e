"""`lmhead analyze`: one model's summary, or a table of several."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.summary import summarise
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import MODEL_HELP, AsJson
from lmhead_tui.cli.output import complain, print_json
from lmhead_tui.cli.summary import print_summaries, print_summary
from lmhead_tui.cli.watching import opened
from lmhead_tui.errors import LmheadError


@command("Look")
def analyze(
    names: Annotated[list[str], typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    *,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Analyse and cache models, and print a summary, or one table for several.

    It goes on past a model that fails, and then exits 2. JSON is one line for each model.
    """
    if len(names) == 1:
        (print_json if as_json else print_summary)(summarise(opened(names[0], settings)))
        return
    summaries = []
    for name in names:
        try:
            summaries.append(summarise(opened(name, settings)))
        except LmheadError as error:
            complain(f"{name}: {error}")
        else:
            if as_json:
                print_json(summaries[-1])
    if summaries and not as_json:
        print_summaries(summaries)
    if len(summaries) < len(names):
        raise typer.Exit(2)
