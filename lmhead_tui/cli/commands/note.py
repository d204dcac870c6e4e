"""`lmhead note`: put a note on a vector."""

from typing import Annotated

import typer

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened


@command
def note(
    model: ModelName,
    vector: Annotated[int, typer.Argument(metavar="VECTOR", help="Its index.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Empty to remove the note.")],
    *,
    settings: OpenOptions,
) -> None:
    """Put a note on a vector."""
    decisions.note_vector(opened(model, settings), vector, text)
    tell(f"{'Saved' if text.strip() else 'Removed'} the note on vector {vector}.")
