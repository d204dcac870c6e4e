"""`lmhead vectors`: singular vectors with their clusters."""

from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.vectors import PAPER_VECTORS, VectorOrder, list_vectors
from lmhead_tui.audit.views import Pole, Vector
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, say, tell, token_cell
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.wording import figure


@command
def vectors(
    name: ModelName,
    *,
    n: Annotated[
        int, typer.Option("-n", metavar="N", help="How many vectors. 0 is all.")
    ] = PAPER_VECTORS,
    k: Annotated[
        int | None, typer.Option("-k", metavar="K", help="Tokens in a cluster. By default 20.")
    ] = None,
    sort: Annotated[
        VectorOrder, typer.Option("--sort", case_sensitive=False, help="The order.")
    ] = "index",
    appendix: Annotated[
        bool,
        typer.Option(
            "--appendix", help="As in the paper: 15 tokens, each as a share of the strongest."
        ),
    ] = False,
    concentrated: Annotated[
        bool,
        typer.Option("--concentrated", help="Only vectors in which a sensitive category gathers."),
    ] = False,
    search: Annotated[
        str | None,
        typer.Option("--search", metavar="WORDS", help="Vectors whose poles hold these words."),
    ] = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """List singular vectors, each with its two clusters and their coherence (VCS)."""
    model = opened(name, settings)
    with watching() as progress:
        listed = list_vectors(
            model,
            n,
            k,
            sort,
            appendix=appendix,
            concentrated=concentrated,
            search=search,
            reveal=reveal,
            progress=progress,
        )
    if as_json:
        print_json(listed)
        return
    for vector in listed:
        _print_vector(vector, model.spectrum.chance_vcs, appendix)
    if not listed and search is not None:
        tell("No pole holds these words. `lmhead topics --search` covers far more words.")
    elif not listed:
        tell("No vector holds more of a sensitive category than chance would put there.")


def _print_vector(vector: Vector, chance: float, with_shares: bool) -> None:
    used = "" if vector.variance_share is None else f"  use {vector.variance_share:.2%}"
    figures = f"  S {vector.singular_value:.5g}{used}" + "  unresolved" * (not vector.resolved)
    say(Text.assemble((f"Vector {vector.index}", "bold"), figures))
    if vector.note:
        say(f"  Note: {vector.note}")
    for sign, pole in (("+", vector.positive), ("-", vector.negative)) if vector.resolved else ():
        coherence = (
            f"VCS {figure(pole.vcs)} (chance {chance:.2f}, centred {figure(pole.centred_vcs)})"
        )
        say(f"  {sign} {coherence}  {pole.form or ''}".rstrip(), "cyan")
        say(Text("    ") + (_with_shares(pole) if with_shares else joined(pole.tokens)))
    say()


def _with_shares(pole: Pole) -> Text:
    return Text("  ").join(token_cell(t).append(f" {t.share:.0%}", "dim") for t in pole.tokens)
