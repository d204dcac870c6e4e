"""`lmhead plot`: a figure fit for a paper."""

from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, Reveal
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.figures.run import (
    FIGURE_NAMES,
    check_figure_destination,
    check_request,
    draw_figure,
    save_figure,
)


@command
def plot(
    model: ModelName,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help=f"One of: {', '.join(FIGURE_NAMES)}.")
    ],
    *,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Ends in .svg, .pdf or .png.")
    ],
    others: Annotated[
        list[str] | None,
        typer.Option(
            "--against",
            "--with",
            metavar="MODEL",
            help="Add a model to the axes, once for each. For compare, the earlier model.",
        ),
    ] = None,
    n: Annotated[
        int | None,
        typer.Option("-n", metavar="N", help="Singular values that the spectrum shows. 0 is all."),
    ] = None,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Draw a figure for a paper: the spectrum, glitches, topics, logits or a comparison."""
    others = others or []
    if name == "compare" and not others:
        raise LmheadError("The figure compare needs an earlier model. Name it with --against.")
    check_request(name, len(others), n)
    check_figure_destination(output)
    first, *rest = (opened(one, settings) for one in (model, *others))
    with watching() as progress:
        save_figure(draw_figure(first, name, rest, n=n, reveal=reveal, progress=progress), output)
    tell(f"Wrote the figure to {output}.")
