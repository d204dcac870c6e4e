"""`lmhead explain`: which topics push a next token up or down."""

from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.naming import ids_named
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, say, tell, token_cell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.explain.result import (
    DEFAULT_PARTS,
    DEFAULT_TOKENS,
    ExplainedToken,
    SplitBy,
)
from lmhead_tui.features.explain.run import check_request, explain_prompt
from lmhead_tui.features.explain.wording import part_label, rest_lines, standing


@command
def explain(
    name: ModelName,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="The text to continue.")],
    *,
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--token", metavar="TEXT", help='Explain this token, as in " Ottawa". It can repeat.'
        ),
    ] = None,
    ids: Annotated[
        list[int] | None, typer.Option("--id", metavar="ID", help="Explain the token with this id.")
    ] = None,
    n: Annotated[
        int, typer.Option("-n", metavar="N", help="Likeliest tokens, when none is named.")
    ] = DEFAULT_TOKENS,
    limit: Annotated[
        int, typer.Option("--limit", metavar="N", help="Parts listed for each token. 0 is all.")
    ] = DEFAULT_PARTS,
    by: Annotated[
        SplitBy, typer.Option("--by", case_sensitive=False, help="What to split the logit into.")
    ] = "topic",
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Show which topics push each likely next token up or down.

    The listed parts and the remainder add up to the token's logit.
    """
    check_request(prompt, n, limit, by)
    model = opened(name, settings)
    named = ids_named(model, [*(texts or ()), *(ids or ())], reveal)
    with watching() as progress:
        explanation = explain_prompt(
            model, prompt, named, n=n, limit=limit, by=by, reveal=reveal, progress=progress
        )
    if as_json:
        print_json(explanation)
    else:
        for place, token in enumerate(explanation.tokens):
            if place:
                say()
            _print_token(token, by)
    for note in explanation.notes:
        tell(note)


def _print_token(token: ExplainedToken, by: SplitBy) -> None:
    title = token_cell(token)
    title.stylize("bold")
    say(
        Text.assemble(
            title, f"  id {token.id}, rank {token.rank:,}, chance {token.probability:.3g}"
        )
    )
    say(f"  {standing(token)}:", "dim")
    width = max((len(part_label(part)) for part in token.parts), default=0)
    for part in token.parts:
        say(
            Text.assemble(
                _signed(part.logit), (part_label(part).ljust(width + 2), "dim"), part.name
            )
        )
    for logit, words in rest_lines(token, by):
        say(Text.assemble(_signed(logit), (words, "dim")))


def _signed(logit: float) -> tuple[str, str]:
    return f"{logit:+8.2f}  ", "green" if logit >= 0 else "red"
