"""`lmhead blur`: treat tokens as sensitive."""

from typing import Annotated

import typer

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.verdicts import Chosen, Ids, Texts
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command
def blur(
    model: ModelName,
    ids: Ids = None,
    *,
    text: Texts = None,
    category: Annotated[
        str, typer.Option("--category", metavar="C", help="A category of the lexicon, or other.")
    ] = "other",
    settings: OpenOptions,
) -> None:
    """Treat tokens as sensitive, whatever the lexicon says."""
    chosen = Chosen.typed(ids, text)
    audited = opened(model, settings)
    token_ids = set(chosen.ids_in(audited))
    decisions.set_blur(audited, token_ids, category)
    tell(f"Blurred {counted(len(token_ids), 'token')}.")
