"""`lmhead tokens`: list tokens with their scores."""

from typing import Annotated

import typer

from lmhead_tui.audit.naming import id_of_text
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.selection import DEFAULT_LIMIT, Query, TokenOrder, select_tokens
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, tell
from lmhead_tui.cli.tokens import print_tokens
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.signoff.findings import typed_filter

_FILTER_HELP = (
    "Keep only tokens of a kind, script, category or tier, or: likely, candidate, verified, "
    "fine, finding, problem, flagged, dismissed or undecided. Repeat it, or use commas."
)


@command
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
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="Like --near, by the token's text.")
    ] = None,
    sensitive: Annotated[bool, typer.Option("--sensitive", help="Only sensitive tokens.")] = False,
    words: Annotated[
        list[str] | None, typer.Option("--filter", metavar="WORD", help=_FILTER_HELP)
    ] = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """List tokens with their scores. A ! marks a score that suggests a glitch."""
    if near is not None and text is not None:
        raise LmheadError("Give either --near or --text, not both.")
    model = opened(name, settings)
    near = near if text is None else id_of_text(model, text, reveal)
    chosen = typed_filter(" ".join(words or ()), sensitive)
    with watching() as progress:
        listed = select_tokens(model, Query(sort, limit, search, near, chosen), reveal, progress)
    (print_json if as_json else print_tokens)(listed)
    by_score = sort == "glitch" or "likely" in " ".join(words or ()).casefold()
    if by_score and model.has_weights and (caveat := model.analysis.glitches.caveat):
        tell(caveat)
    if limit and len(listed) == limit < model.rows and near is None:
        tell(f"This stops at {limit:,}. --limit 0 lists all.")
