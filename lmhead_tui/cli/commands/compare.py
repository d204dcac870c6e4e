"""`lmhead compare`: how one model descends from another, and what it was taught."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.vectors import MOST_K, PAPER_K, PAPER_VECTORS
from lmhead_tui.cli.app import command
from lmhead_tui.cli.comparison_tables import print_tables
from lmhead_tui.cli.options import MODEL_HELP, AsJson, Reveal, Run
from lmhead_tui.cli.output import (
    on_terminal,
    print_facts,
    print_json,
    say,
    say_wrapped,
)
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.compare.result import (
    LISTED,
    Comparison,
    Pairing,
)
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.inference.policy import RunPolicy

_TABLES_HELP = "Also print the tables of words, topics, vectors and rows."
_PAIRING_HELP = (
    "How to pair A's vectors with B's: the most similar one (matched), B's rows along A's own "
    "direction (basis, or rebuilt if B has another hidden basis), "
    "or the one with the same number, as in the paper (index)."
)


@command
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=f"The earlier model. {MODEL_HELP}")],
    second: Annotated[str, typer.Argument(metavar="B", help="The later model.")],
    *,
    n: Annotated[
        int, typer.Option("-n", min=0, help="How many vectors. 0 is all.")
    ] = PAPER_VECTORS,
    k: Annotated[int, typer.Option("-k", min=1, max=MOST_K, help="Tokens in a cluster.")] = PAPER_K,
    limit: Annotated[
        int,
        typer.Option("--limit", min=0, help="The length of each list. 0 is all."),
    ] = LISTED,
    pairing: Annotated[
        Pairing, typer.Option("--pairing", case_sensitive=False, help=_PAIRING_HELP)
    ] = "matched",
    tables: Annotated[bool, typer.Option("--tables", help=_TABLES_HELP)] = False,
    run: Run = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Say whether B is derived from A, and which words and topics it has gained and lost.

    In a terminal it opens a screen. With --tables, or in a pipe, it prints.
    """
    a, b, policy = opened(first, settings), opened(second, settings), RunPolicy(run)
    if on_terminal() and not (as_json or tables):
        from lmhead_tui.tui.process import run_explorer
        from lmhead_tui.tui.screens.compare.screen import CompareScreen
        from lmhead_tui.tui.session import Session

        session = Session(b, settings, reveal)
        raise typer.Exit(run_explorer(lambda: CompareScreen(session, a, n, k, pairing, run)))

    with watching() as progress:
        comparison = compare_models(
            a, b, policy, n=n, k=k, limit=limit, pairing=pairing, reveal=reveal, progress=progress
        )
    if as_json:
        print_json(comparison)
        return
    _print_answer(comparison)
    if tables:
        print_tables(comparison, limit)
    else:
        say()
        say("--tables lists more words and topics, and compares the heads in detail.", "dim")


def _print_answer(comparison: Comparison) -> None:
    print_facts(
        (name, f"{head.label}, {head.vocab_size:,} x {head.hidden_size:,}")
        for name, head in (("A", comparison.a), ("B", comparison.b))
    )
    for paragraph in comparison.summary:
        say()
        say_wrapped(paragraph)
