"""`lmhead blur`: treat tokens as sensitive."""

from typing import Annotated

import typer

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, TokenIds, parse_ids
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command
def blur(
    model: ModelName,
    ids: TokenIds,
    *,
    category: Annotated[
        str, typer.Option("--category", metavar="C", help="A category of the lexicon, or other.")
    ] = "other",
    settings: Settings,
) -> None:
    """Treat tokens as sensitive, whatever the lexicon says."""
    token_ids = set(parse_ids(ids))
    decisions.set_blur(opened(model, settings), token_ids, category)
    tell(f"Blurred {counted(len(token_ids), 'token')}.")
