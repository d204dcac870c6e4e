"""`lmhead verify`: ask the model to repeat tokens."""

from typing import Annotated

import typer

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.naming import ids_named
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal, parse_ids
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.verdicts import Texts
from lmhead_tui.cli.watching import watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.run import VerifiedToken, candidates, open_to_run, verify_tokens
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
        typer.Option("--endpoint", metavar="URL", help="Ask an OpenAI-style completions server."),
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Ask the model to repeat tokens. One that it cannot repeat is a glitch.

    By default it asks about the most suspect 2%. Answers are stored, so a stopped run resumes.
    """

    if sum((top is not None, every, bool(ids or texts))) > 1:
        raise LmheadError("Give only one of --top, --all and --ids or --text.")
    named: list[int | str] = [*(parse_ids(ids) if ids else ()), *(texts or ())]
    with watching() as progress:
        model = (open_to_run if endpoint is None else open_model)(name, settings, progress)
        chosen = ids_named(model, named, reveal) or candidates(model, model.rows if every else top)
        tokens = verify_tokens(model, chosen, endpoint=endpoint, reveal=reveal, progress=progress)
    silenced = int(model.analysis.glitches.silenced[chosen].sum())
    if silenced:
        tell(f"A repair silenced {counted(silenced, 'token')}, left unasked.")
    if unreadable := sum(token.probability is None for token in tokens) - silenced:
        tell(f"The model's input embedding lacks {counted(unreadable, 'id')}, left unasked.")
    if not (every or named) and (caveat := model.analysis.glitches.caveat):
        tell(caveat)
    if as_json:
        print_json(tokens)
    else:
        _print_tokens(tokens, only_glitches=not named)


def _print_tokens(tokens: list[VerifiedToken], only_glitches: bool) -> None:
    glitches = [token for token in tokens if token.glitch]
    if shown := glitches if only_glitches else tokens:
        print_table(
            (Numeric("id"), Numeric("probability"), "result", "kind", "token"),
            (
                (str(t.id), figure(t.probability, ".2g"), _result(t), t.kind, token_cell(t))
                for t in shown
            ),
        )
        say()
    asked = sum(token.probability is not None for token in tokens)
    found = counted(len(glitches), "glitch", "glitches") if glitches else "No glitches"
    say(f"{found} among {counted(asked, 'token')} (best probability under {GLITCH_BELOW}).")


def _result(token: "VerifiedToken") -> str:
    return "glitch" if token.glitch else "unasked" if token.probability is None else "repeated"
