"""`lmhead explore`, which is also what `lmhead MODEL` and `lmhead` alone run."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import MODEL_HELP, AsJson, Base, Reveal
from lmhead_tui.cli.output import on_terminal
from lmhead_tui.cli.watching import watching
from lmhead_tui.errors import LmheadError


@command
def explore(
    name: Annotated[str | None, typer.Argument(metavar="MODEL", help=MODEL_HELP)] = None,
    *,
    against: Base = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Open the explorer, or with no MODEL a list of models to pick from.

    With no terminal, it prints the summary of `analyze`.
    """
    if on_terminal() and not as_json:
        raise typer.Exit(_explore(name, settings, reveal, against))
    if name is None:
        raise LmheadError(
            "Name a model, as in `lmhead openai-community/gpt2`. The picker needs a terminal. "
            "`lmhead --help` lists the commands."
        )
    from lmhead_tui.cli.commands.analyze import analyze_one

    analyze_one(name, settings, as_json, reveal, against)


def _explore(name: str | None, settings: OpenOptions, reveal: bool, against: str | None) -> int:
    from lmhead_tui.tui.process import run_explorer
    from lmhead_tui.tui.screens.first import first_screen
    from lmhead_tui.tui.screens.picker.screen import PickerScreen
    from lmhead_tui.tui.session import open_session

    if name is None:
        return run_explorer(lambda: PickerScreen(settings, reveal, against))
    # Opened first, so that a fault is a plain message and Ctrl+C stops it like any command.
    with watching() as progress:
        session = open_session(name, settings, reveal, progress, against)
    return run_explorer(lambda: first_screen(session))
