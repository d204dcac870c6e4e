"""`lmhead repair`: mend what the audit finds, and prove it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell
from lmhead_tui.cli.watching import watching
from lmhead_tui.features.repair.result import PREVIEWED, Repair
from lmhead_tui.features.repair.run import CannotWriteError, Request, repair_named
from lmhead_tui.features.repair.wording import outcome, proof_remarks, proof_rows, sections
from lmhead_tui.vocabulary.literal import BLUR, literal, short_token
from lmhead_tui.wording import Numeric

_LONGEST_SHOWN = 20


@command
def repair(
    model: ModelName,
    *,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Retire and silence the tokens flagged in review too.")
    ] = False,
    scripts: Annotated[
        list[str] | None,
        typer.Option(
            "--script", metavar="NAME", help="Stop the model writing a script, as in han."
        ),
    ] = None,
    prove: Annotated[
        bool, typer.Option("--prove", help="Run the model before and after, and compare.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="Write the repaired model here."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="BASE", help="Diagnose against this base model."),
    ] = None,
    merges_only: Annotated[
        bool, typer.Option("--merges-only", help="Retire only what llama.cpp can do without.")
    ] = False,
    keep_glitches: Annotated[
        bool, typer.Option("--keep-glitches", help="Mend the problems, and retire no glitch.")
    ] = False,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
) -> None:
    """Plan a repair that needs no training, and with -o write the repaired model.

    It mends what diagnose finds, retires glitch tokens and silences padding. No id changes.
    """
    request = Request(
        flagged, scripts or (), prove, output, against, merges_only, reveal, keep_glitches
    )
    show = print_json if as_json else _print_repair
    try:
        with watching() as progress:
            result = repair_named(model, settings, request, progress)
    except CannotWriteError as error:
        show(error.plan)
        raise
    show(result)
    for sentence in result.proof.worse if result.proof and as_json else ():
        tell(f"Warning: {sentence}")
    if result.cannot_write:
        tell(f"This is a plan only. {result.cannot_write}")
    elif result.steps and not output:
        tell("Nothing was written. Add -o FOLDER to write the repaired model.")


def _print_repair(result: Repair) -> None:
    for title, paragraphs in sections(result).items():
        say(title, "bold")
        for one in paragraphs:
            action = (f"{one.action}: " if one.action else "", "green")
            say(Text.assemble("  ", action, literal(one.text)))
            if one.ids:
                say(Text(f"    {_preview(one.ids, result)}", "dim"))
        say()
    if proof := result.proof:
        print_table(["Proof", Numeric("before"), Numeric("after")], proof_rows(proof))
        for sentence in proof_remarks(proof):
            say(sentence, "yellow")
        say()
    for sentence in outcome(result):
        say(sentence)


def _preview(ids: Sequence[int], result: Repair) -> str:
    def named(token_id: int) -> str:
        if (text := result.texts.get(token_id, "")) is None:
            return f"{token_id} {BLUR}"
        shown = short_token(text, _LONGEST_SHOWN)
        return f"{token_id} {shown}".rstrip(" ")

    rest = len(ids) - PREVIEWED
    return ", ".join(map(named, ids[:PREVIEWED])) + f" and {rest:,} more" * (rest > 0)
