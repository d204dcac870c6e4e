"""`lmhead repair`: mend what the audit finds, and try the result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal, Run
from lmhead_tui.cli.output import print_json, print_table, say, tell
from lmhead_tui.cli.watching import clear_progress, watching
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import PREVIEWED, Repair
from lmhead_tui.features.repair.run import CannotWriteError, repair_named
from lmhead_tui.features.repair.wording import WARNING, outcome, proof_remarks, proof_rows, sections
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
            "--script", metavar="NAME", help="Silence every token of a script, such as han."
        ),
    ] = None,
    run: Run = None,
    prove: Annotated[bool, typer.Option("--prove", help="The same as --run.")] = False,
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
    settings: OpenOptions,
) -> None:
    """Plan a repair that needs no training, and with -o write the repaired model.

    It mends what diagnose finds, silences padding rows and retires verified glitches. The model
    does not write a silenced token, and the tokenizer also spells a retired one in pieces. Each
    step is first tried on the model, if its weights are on this machine and fit. No id changes.
    """
    request = Request(
        flagged=flagged,
        scripts=scripts or (),
        run=prove or run,
        output=output,
        against=against,
        merges_only=merges_only,
        reveal=reveal,
        keep_glitches=keep_glitches,
    )
    shown: list[Repair] = []

    def show(plan: Repair) -> None:
        shown.append(plan)
        if not as_json:
            _print_plan(plan)
        elif plan.proof:
            for sentence in plan.proof.worse:
                tell(f"{WARNING}{sentence}")

    try:
        with watching() as progress:
            result = repair_named(model, settings, request, progress, show)
    except CannotWriteError as error:
        (print_json if as_json else _print_plan)(error.plan)
        raise
    if not shown:
        show(result)
    if as_json:
        print_json(result)
    else:
        _print_outcome(result, shown[0])
    if result.cannot_write:
        tell(f"This is a plan only. {result.cannot_write}")
    elif result.steps and not output:
        tell("Nothing was written. Add -o FOLDER to write the repaired model.")


def _print_plan(result: Repair) -> None:
    clear_progress()
    for title, paragraphs in sections(result).items():
        say(title, "bold")
        for one in paragraphs:
            action = (f"{one.action}: " if one.action else "", "green")
            say(Text.assemble("  ", action, literal(one.text)))
            if one.ids:
                say(Text(f"    {_preview(one.ids, result)}", "dim"))
        say()
    if proof := result.proof:
        print_table(["Trial", Numeric("before"), Numeric("after")], proof_rows(proof))
        for sentence in proof_remarks(proof):
            say(sentence, "yellow" if sentence.startswith(WARNING) else "")
        say()


def _print_outcome(result: Repair, plan: Repair) -> None:
    """Print what was written, and whatever came to light after the plan was shown."""
    later = [one.reason for one in result.left[len(plan.left) :]] + result.notes[len(plan.notes) :]
    for sentence in (*outcome(result), *later):
        say(sentence)


def _preview(ids: Sequence[int], result: Repair) -> str:
    def named(token_id: int) -> str:
        if (text := result.texts.get(token_id, "")) is None:
            return f"{token_id} {BLUR}"
        shown = short_token(text, _LONGEST_SHOWN)
        return f"{token_id} {shown}".rstrip(" ")

    rest = len(ids) - PREVIEWED
    return ", ".join(map(named, ids[:PREVIEWED])) + f" and {rest:,} more" * (rest > 0)
