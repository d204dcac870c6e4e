"""`lmhead diagnose`: what is wrong with a checkpoint."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say
from lmhead_tui.cli.problems import print_problem
from lmhead_tui.cli.watching import watching
from lmhead_tui.features.diagnose.result import AddedToken, Diagnosis
from lmhead_tui.vocabulary.literal import token_or_blur
from lmhead_tui.wording import Numeric, counted

_MOST_ADDED = 40


@command
def diagnose(
    model: ModelName,
    *,
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="BASE", help="The model that this one was made from."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option("--ignore", metavar="RULE", help="Leave out this rule. It can be repeated."),
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Say what is wrong with a checkpoint, and what to do. Exit 1 on an error."""
    from lmhead_tui.features.diagnose import run

    with watching() as progress:
        diagnosis = run.diagnose(model, settings, against, ignore or (), progress, reveal)
    if as_json:
        print_json(diagnosis.to_json())
    else:
        _print_diagnosis(diagnosis)
    if not diagnosis.passed:
        raise typer.Exit(1)


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    for one in diagnosis.problems:
        print_problem(one.severity, one, None)
    for accepted in diagnosis.accepted:
        print_problem("accepted", accepted.problem, accepted.reason)
    if diagnosis.added is not None:
        _print_added(diagnosis.added)
    for unchecked in diagnosis.unchecked:
        say(unchecked.sentence)
    if diagnosis.ignored:
        say(f"Ignored: {', '.join(dict.fromkeys(one.rule for one in diagnosis.ignored))}.")
    if diagnosis.problems:
        errors, warnings = len(diagnosis.errors), len(diagnosis.warnings)
        say(f"{counted(errors, 'error')} and {counted(warnings, 'warning')}.", "bold")
    else:
        partly = diagnosis.unchecked or diagnosis.ignored or diagnosis.accepted
        say("No other problems found." if partly else "No problems found.", "bold")
    if repairable := sum(problem.repairable for problem in diagnosis.problems):
        say(f"`lmhead repair` has a fix for {counted(repairable, 'problem')}.")


def _print_added(added: tuple[AddedToken, ...]) -> None:
    trained = f", {sum(token.trained for token in added):,} of them trained" if added else ""
    say(f"{counted(len(added), 'token')} added since the base{trained}.")
    rows = [
        (
            str(token.id),
            token.state.words,
            token_or_blur(token.text),
        )
        for token in sorted(added, key=lambda token: token.trained)[:_MOST_ADDED]
    ]
    if rows:
        print_table((Numeric("id"), "row", "token"), rows)
    if len(added) > _MOST_ADDED:
        say(f"--json lists the other {len(added) - _MOST_ADDED:,}.")
    say()
