"""`lmhead token`: all that is known of one token."""

from typing import Annotated

import typer

from lmhead_tui.audit.detail import detail_of, spelling_facts, token_facts
from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_facts, print_json, token_cell
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened, watching


@command("Look")
def token(
    name: ModelName,
    token_id: Annotated[int, typer.Argument(metavar="ID", help="The token's id.")],
    *,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
) -> None:
    """Show one token: its bytes, scores and review, its vectors and its neighbours."""
    model = opened(name, settings)
    with watching() as progress:
        detail = detail_of(model, token_id, reveal, progress)
    if as_json:
        print_json(detail)
        return
    print_facts(
        [
            (f"Token {token_id}", token_cell(detail)),
            *token_facts(model, token_id, reveal),
            ("Vectors", ", ".join(f"{one.vector} ({one.score:+.4f})" for one in detail.vectors)),
            ("Neighbours", joined(detail.neighbours)),
            *([] if detail.text is None else spelling_facts(model, token_id)),
        ]
    )
