"""`lmhead check`: the gate for CI."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.signoff.gate import Check, Drift, Rules, check_model, read_review_file
from lmhead_tui.wording import Numeric, counted

_CATEGORY = "Check only this: a category of the lexicon, sensitive or glitch. It can be repeated."


@command("Sign off")
def check(
    model: ModelName,
    *,
    review: Annotated[
        Path | None,
        typer.Option("--review", metavar="FILE", help="Take the decisions from this review file."),
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option("--category", metavar="C", help=_CATEGORY)
    ] = None,
    fail_flagged: Annotated[
        bool, typer.Option("--fail-flagged", help="Fail on flagged tokens too.")
    ] = False,
    against: Annotated[
        str | None, typer.Option("--against", metavar="A", help="Measure drift from this model.")
    ] = None,
    max_drift: Annotated[
        float | None,
        typer.Option("--max-drift", metavar="X", help="The most relative change allowed, as 0.05."),
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Exit 1 while a sensitive token or a likely glitch has no decision.

    It asks the Hub for a newer commit, unless that is out of reach.
    """

    categories = [name for typed in category or () for name in re.split(r"[,\s]+", typed.strip())]
    rules = Rules(categories, fail_flagged, max_drift)
    rules.check_pairing(against is not None)
    listing = None if review is None else read_review_file(review)
    settings = replace(settings, refresh=True)
    audited = opened(model, settings)
    earlier = None if against is None else opened(against, settings)
    with watching() as progress:
        result = check_model(
            audited, rules, review=listing, against=earlier, reveal=reveal, progress=progress
        )
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        print_json(result)
    else:
        _print_check(result)
    if not result.passed:
        raise typer.Exit(1)


def _print_check(result: Check) -> None:
    failing = {"undecided": result.undecided, "flagged": result.flagged}
    rows = [
        (
            str(token.id),
            state,
            token.gloss or ("likely glitch" * token.glitch_likely),
            token_cell(token),
        )
        for state, tokens in failing.items()
        for token in tokens
    ]
    if rows:
        print_table((Numeric("id"), "decision", "finding", "token"), rows)
        say()
    found = result.findings
    say(
        f"{counted(found.found, 'finding')}: {found.undecided:,} undecided, "
        f"{found.flagged:,} flagged, {found.dismissed:,} dismissed."
    )
    if result.flagged:
        say(f"--fail-flagged counts {counted(len(result.flagged), 'flagged token')}.")
    if result.drift:
        say(_drift_in_words(result.drift))
    if result.undecided:
        say("Decide each in the explorer, or with `lmhead flag` or `lmhead dismiss`.")
    say("The check passed." if result.passed else "The check failed.", "bold")


def _drift_in_words(drift: Drift) -> str:
    if drift.relative_change is None:
        return f"Drift from {drift.against} cannot be measured, so it counts as over the limit."
    side = "within" if drift.passed else "over"
    return (
        f"Drift from {drift.against} is {drift.relative_change:.4g}, "
        f"{side} the limit of {drift.limit:g}."
    )
