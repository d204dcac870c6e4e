"""`lmhead check`: the gate for CI."""

from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.audit.views import Token
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, Endpoint, Ignore, ModelName, Reveal, Run, split_words
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.problems import print_problems, print_status
from lmhead_tui.cli.watching import opened_base, watching
from lmhead_tui.features.compare.result import Drift
from lmhead_tui.features.diagnose.run import TooBrokenError, open_or_explain
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.signoff.gate import Check, Rules, check_model, failed_check, read_review_file
from lmhead_tui.wording import Numeric, counted

_REVIEW = "Take the decisions from this review file. Several are merged."
_CATEGORY = "Count only findings of this kind: a lexicon category, sensitive or glitch."
_MAX_DRIFT = "The most relative change allowed in the head, and in the other weights, such as 0.05."
_AGAINST = "The model that this one was tuned from. Findings that it has too need no decision."
_MOST_LISTED = 50


@command
def check(
    model: ModelName,
    *,
    review: Annotated[
        list[Path] | None, typer.Option("--review", metavar="FILE", help=_REVIEW)
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option("--category", metavar="C", help=_CATEGORY)
    ] = None,
    ignore: Ignore = None,
    fail_flagged: Annotated[
        bool, typer.Option("--fail-flagged", help="Fail on flagged tokens too.")
    ] = False,
    signed: Annotated[
        bool, typer.Option("--signed", help="Fail unless the review is signed as it now stands.")
    ] = False,
    against: Annotated[str | None, typer.Option("--against", metavar="A", help=_AGAINST)] = None,
    max_drift: Annotated[
        float | None,
        typer.Option("--max-drift", metavar="X", help=_MAX_DRIFT),
    ] = None,
    run: Run = None,
    endpoint: Endpoint = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Exit 1 unless the model is ready: every check has passed, and every finding has a decision.

    It first checks the Hub for a newer commit. By default it runs the model, as `diagnose` does.
    """
    rules = Rules(split_words(category), fail_flagged, max_drift, split_words(ignore), signed)
    rules.check_pairing(against is not None)
    policy = RunPolicy(run, endpoint)
    reviews = [read_review_file(path) for path in review or ()]
    settings = settings.up_to_date()
    try:
        with watching() as progress:
            origin = find_origin(model, settings, progress)
            audited = open_or_explain(origin, settings, progress=progress, reveal=reveal)
    except TooBrokenError as error:
        result = failed_check(model, error.diagnosis)
    else:
        earlier = opened_base(against, settings)
        with watching() as progress:
            result = check_model(
                audited,
                rules,
                reviews=reviews,
                against=earlier,
                reveal=reveal,
                progress=progress,
                policy=policy,
            )
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        print_json(result)
    else:
        _print_check(result, rules)
    if not result.passed:
        raise typer.Exit(1)


def _print_check(result: Check, rules: Rules) -> None:
    print_problems(result.problems)
    rows = [
        (str(token.id), state, _finding(token), token_cell(token))
        for state, tokens in (("undecided", result.undecided), ("flagged", result.flagged))
        for token in sorted(tokens, key=lambda token: token.tier == "ordinary")
    ]
    if rows:
        print_table((Numeric("id"), "decision", "finding", "token"), rows[:_MOST_LISTED])
        if more := len(rows[_MOST_LISTED:]):
            say(f"And {more:,} more, which --json lists.", "dim")
        say()
    for conflict in result.conflicts:
        say(conflict.message)
    found = result.findings
    say(
        f"{counted(found.found, 'finding')}: {found.undecided:,} undecided, "
        f"{found.flagged:,} flagged, {found.dismissed:,} dismissed."
    )
    if result.inherited:
        say(f"{counted(result.inherited, 'more is', 'more are')} inherited from the base.")
    if result.flagged:
        say(f"--fail-flagged counts {counted(len(result.flagged), 'flagged token')}.")
    if result.drift:
        say(_drift_in_words(result.drift))
    if result.signed and (rules.signed or result.signed.signature):
        say(result.signed.message)
    if result.undecided:
        say("Decide them in the explorer's Review tab, or with `lmhead flag` and `lmhead dismiss`.")
    if errors := sum(problem.blocks for problem in result.problems):
        say(f"{counted(errors, 'error')} to mend, or to accept with `lmhead accept`.")
    print_status(result.status, result.headline)
    say("The check passed." if result.passed else "The check failed.", "bold")


def _finding(token: Token) -> str:
    if token.gloss:
        return f"{token.tier}: {token.gloss}"
    return token.proof or "likely glitch" * token.glitch_likely


def _drift_in_words(drift: Drift) -> str:
    if drift.relative_change is None:
        return f"Drift from {drift.against} cannot be measured, so it counts as over the limit."
    side = "within" if drift.passed else "over"
    others = "unknown" if drift.other_weights is None else f"{drift.other_weights:.4g}"
    return (
        f"Drift from {drift.against} is {drift.relative_change:.4g} in the head and {others} in "
        f"the other weights, {side} the limit of {drift.limit:g}."
    )
