"""`lmhead compare`: what changed from one head to another."""

from typing import Annotated

import typer

from lmhead_tui.audit.comparison.views import LISTED, Pairing
from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.vectors import MOST_K, PAPER_K, PAPER_VECTORS
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import MODEL_HELP, AsJson, Reveal
from lmhead_tui.cli.output import on_terminal, print_json
from lmhead_tui.cli.watching import opened, watching

_PAIRING_HELP = (
    "What stands beside each of A's vectors: its match by left vectors, B on A's basis "
    "(rebuilt, if B has another basis), or B's vector of the same index, as in the paper."
)


@command("Look")
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=f"The earlier model. {MODEL_HELP}")],
    second: Annotated[str, typer.Argument(metavar="B", help="The later model.")],
    *,
    n: Annotated[
        int, typer.Option("-n", min=0, help="How many vectors. 0 is all.")
    ] = PAPER_VECTORS,
    k: Annotated[int, typer.Option("-k", min=1, max=MOST_K, help="Tokens in a cluster.")] = PAPER_K,
    limit: Annotated[
        int, typer.Option("--limit", min=0, help="How many tokens to list. 0 is all.")
    ] = LISTED,
    pairing: Annotated[
        Pairing, typer.Option("--pairing", case_sensitive=False, help=_PAIRING_HELP)
    ] = "matched",
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
) -> None:
    """Show what changed from one model's head to another's.

    In a terminal it opens a screen. Pipe it, as to `less`, for tables.
    """
    a, b = opened(first, settings), opened(second, settings)
    if on_terminal() and not as_json:
        from lmhead_tui.tui.app import explore
        from lmhead_tui.tui.screens.compare import CompareScreen
        from lmhead_tui.tui.session import Session

        session = Session(b, settings, reveal)
        raise typer.Exit(explore(lambda: CompareScreen(session, a, n, k, pairing)))

    from lmhead_tui.audit.compare import compare_models
    from lmhead_tui.cli.comparison import print_comparison

    with watching() as progress:
        comparison = compare_models(
            a, b, n=n, k=k, limit=limit, pairing=pairing, reveal=reveal, progress=progress
        )
    if as_json:
        print_json(comparison)
    else:
        print_comparison(comparison, limit)
