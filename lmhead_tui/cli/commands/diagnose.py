"""`lmhead diagnose`: what is wrong with a checkpoint."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.cli.app import command
from lmhead_tui.cli.data_summary import print_data_summary
from lmhead_tui.cli.options import AsJson, Endpoint, Ignore, ModelName, Reveal, Run
from lmhead_tui.cli.output import print_json, print_table, say, say_wrapped
from lmhead_tui.cli.problems import print_problem, print_status
from lmhead_tui.cli.watching import watching
from lmhead_tui.features.diagnose.examine_data import read_data
from lmhead_tui.features.diagnose.result import AddedToken, Diagnosis
from lmhead_tui.features.diagnose.rules.table import checked_rules
from lmhead_tui.features.diagnose.run import find_base
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.signoff import status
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
    data: Annotated[
        list[str] | None,
        typer.Option(
            "--data",
            metavar="FILE",
            help="Training data to check against the model, as `scan` reads it. Can be repeated.",
        ),
    ] = None,
    max_length: Annotated[
        int | None,
        typer.Option("--max-length", metavar="N", help="Cut each example as the trainer will."),
    ] = None,
    ignore: Ignore = None,
    run: Run = None,
    endpoint: Endpoint = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Say what is wrong with a checkpoint, and what to do. Exit 1 on an error."""
    ignored, policy = checked_rules(ignore or ()), RunPolicy(run, endpoint)
    with watching() as progress:
        given = read_data(data or (), max_length, progress)
        origin, base = find_origin(model, settings, progress), find_base(against, settings)
        diagnosis = status.diagnose(
            origin,
            settings,
            base,
            ignore=ignored,
            policy=policy,
            data=given,
            reveal=reveal,
            progress=progress,
        )
    if as_json:
        print_json(diagnosis.to_json())
    else:
        _print_diagnosis(diagnosis)
    if diagnosis.errors:
        raise typer.Exit(1)


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    if diagnosis.data:
        print_data_summary(diagnosis.data)
    for one in diagnosis.problems:
        print_problem(one.severity, one, None)
    for accepted in diagnosis.accepted:
        print_problem("accepted", accepted.problem, accepted.reason)
    if diagnosis.added is not None:
        _print_added(diagnosis.added)
    lines = [*diagnosis.notes, *(one.sentence for one in diagnosis.unchecked)]
    if diagnosis.ignored:
        lines.append(f"Ignored: {', '.join(dict.fromkeys(one.rule for one in diagnosis.ignored))}.")
    if diagnosis.problems:
        errors, warnings = len(diagnosis.errors), len(diagnosis.warnings)
        lines.append(f"{counted(errors, 'error')} and {counted(warnings, 'warning')}.")
    elif not (diagnosis.unchecked or diagnosis.waived or diagnosis.ignored or diagnosis.accepted):
        lines.append("No problems found.")
    if repairable := sum(problem.repairable for problem in diagnosis.problems):
        lines.append(f"`lmhead repair` has a fix for {counted(repairable, 'problem')}.")
    for line in dict.fromkeys(lines):
        say_wrapped(line)
    print_status(diagnosis.status, diagnosis.headline)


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
