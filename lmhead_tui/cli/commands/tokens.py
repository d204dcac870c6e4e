"""`lmhead tokens`, `token`, `scripts` and `suggestions`."""

from typing import Annotated

import typer

from lmhead_tui.audit.detail import detail_of, spelling_facts, token_facts
from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.selection import DEFAULT_LIMIT, Filter, Query, TokenOrder, select_tokens
from lmhead_tui.audit.suggestions import list_suggestions
from lmhead_tui.audit.summary import list_scripts
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_facts, print_json, print_table, tell, token_cell
from lmhead_tui.cli.tokens import joined, print_tokens
from lmhead_tui.cli.watching import opened, watching

_FILTER_HELP = (
    "Keep a kind, script or category, or likely, candidate, verified, flagged, dismissed or "
    "undecided. Repeat it, or use commas."
)


@command("Look")
def tokens(
    name: ModelName,
    *,
    sort: Annotated[
        TokenOrder | None,
        typer.Option("--sort", case_sensitive=False, help="By default glitch: most suspect first."),
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", metavar="N", help="The most to list. 0 is all.")
    ] = DEFAULT_LIMIT,
    search: Annotated[
        str | None, typer.Option("--search", metavar="RE", help="A regular expression.")
    ] = None,
    near: Annotated[
        int | None, typer.Option("--near", metavar="ID", help="This token's neighbours.")
    ] = None,
    sensitive: Annotated[bool, typer.Option("--sensitive", help="Only sensitive tokens.")] = False,
    words: Annotated[
        list[str] | None, typer.Option("--filter", metavar="WORD", help=_FILTER_HELP)
    ] = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
) -> None:
    """List tokens with their scores. A ! marks a score that is past its cut."""
    model = opened(name, settings)
    chosen = Filter.typed(" ".join(words or ()), sensitive)
    with watching() as progress:
        listed = select_tokens(model, Query(sort, limit, search, near, chosen), reveal, progress)
    (print_json if as_json else print_tokens)(listed)
    if limit and len(listed) == limit < model.rows and near is None:
        tell(f"This stops at {limit:,}. --limit 0 lists all.")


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


@command("Look")
def scripts(
    name: ModelName, *, as_json: AsJson = False, reveal: Reveal = False, settings: Settings
) -> None:
    """Show the vocabulary's make-up by script, with each script's longest tokens."""
    listed = list_scripts(opened(name, settings), reveal)
    if as_json:
        print_json(listed)
        return
    print_table(
        ["script", ">tokens", ">share", "longest"],
        ([s.script, f"{s.count:,}", f"{s.share:.1%}", joined(s.longest[:3])] for s in listed),
    )


@command("Review")
def suggestions(
    name: ModelName, *, as_json: AsJson = False, reveal: Reveal = False, settings: Settings
) -> None:
    """List tokens that lie near sensitive or flagged ones. They are only worth reading."""
    model = opened(name, settings)
    with watching() as progress:
        listed = list_suggestions(model, reveal, progress)
    (print_json if as_json else print_tokens)(listed)
