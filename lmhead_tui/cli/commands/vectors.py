"""`lmhead vectors`: singular vectors with their clusters."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.vectors import PAPER_VECTORS, VectorOrder, list_vectors
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, tell
from lmhead_tui.cli.tokens import print_vector
from lmhead_tui.cli.watching import opened, watching


@command("Look")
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
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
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
            reveal=reveal,
            progress=progress,
        )
    if as_json:
        print_json(listed)
        return
    for vector in listed:
        print_vector(vector, model.spectrum.chance_vcs, appendix)
    if not listed:
        tell("No vector holds more of a sensitive category than chance would put there.")
