"""`lmhead verify`: test whether the model can repeat tokens."""

from typing import Annotated

import typer

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.naming import ids_named
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal, parse_ids
from lmhead_tui.cli.output import Cell, print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.verdicts import Texts
from lmhead_tui.cli.watching import tell_how_found, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.run import VerifiedToken, candidates, open_to_run, verify_tokens
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import Numeric, counted, figure


@command
def verify(
    name: ModelName,
    *,
    top: Annotated[
        int | None, typer.Option("--top", metavar="N", min=1, help="The N most suspect tokens.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every token.")] = False,
    ids: Annotated[
        list[str] | None, typer.Option("--ids", metavar="1,2,3", help="These tokens.")
    ] = None,
    texts: Texts = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            "--endpoint", metavar="URL", help="Use the model on this vLLM or llama.cpp server."
        ),
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Test tokens on the model. A glitch is one that it cannot repeat, alone or inside a word.

    By default it verifies the most suspect 2%. Results are stored, so a stopped run resumes.
    """

    if sum((top is not None, every, bool(ids or texts))) > 1:
        raise LmheadError("Give only one of --top, --all and --ids or --text.")
    named: list[int | str] = [*(parse_ids(ids) if ids else ()), *(texts or ())]
    with watching() as progress:
        model = (open_to_run if endpoint is None else open_model)(name, settings, progress)
        chosen = ids_named(model, named, reveal) or candidates(model, model.rows if every else top)
        tokens = verify_tokens(model, chosen, endpoint=endpoint, reveal=reveal, progress=progress)
    tell_how_found(model)
    silenced = int(model.analysis.glitches.silenced[chosen].sum())
    if silenced:
        tell(f"A repair silenced {counted(silenced, 'token')}, which cannot be verified.")
    if unreadable := sum(token.probability is None for token in tokens) - silenced:
        tell(f"The model's input embedding lacks {counted(unreadable, 'id')}, left unverified.")
    if not (every or named) and (caveat := model.analysis.glitches.caveat):
        tell(caveat)
    if as_json:
        print_json(tokens)
    else:
        _print_tokens(tokens, only_glitches=not named)


def _print_tokens(tokens: list[VerifiedToken], only_glitches: bool) -> None:
    glitches = [token for token in tokens if token.glitch]
    pieces = [token for token in tokens if token.words and not token.glitch]
    if shown := glitches + pieces if only_glitches else tokens:
        print_table(
            (Numeric("id"), Numeric("probability"), "result", "kind", "token", "words"),
            map(_row, shown),
        )
        say()
    tried = sum(token.probability is not None for token in tokens)
    found = counted(len(glitches), "glitch", "glitches") if glitches else "No glitches"
    say(f"{found} among {counted(tried, 'token')} (best probability under {GLITCH_BELOW}).")
    if pieces:
        say(f"Not counted: {counted(len(pieces), 'piece')} that the model repeats inside words.")


def _row(token: VerifiedToken) -> tuple[Cell, ...]:
    if token.probability is None:
        result = "unverified"
    else:
        result = "glitch" if token.glitch else "fine in words" if token.words else "fine"
    words = literal(", ".join(token.words))
    return (
        str(token.id),
        figure(token.probability, ".2g"),
        result,
        token.kind,
        token_cell(token),
        words,
    )
