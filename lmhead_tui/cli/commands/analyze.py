"""`lmhead analyze`: one model's summary, or a table of several."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.cli.app import as_typed, command
from lmhead_tui.cli.options import MODEL_HELP, AsJson
from lmhead_tui.cli.output import complain, print_facts, print_json, print_table, say, say_wrapped
from lmhead_tui.cli.problems import print_problems, print_status
from lmhead_tui.cli.watching import opened_base, tell_how_found, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.run import TooBrokenError, open_or_explain
from lmhead_tui.signoff.gate import failed_check
from lmhead_tui.signoff.summary import Summary, summarise
from lmhead_tui.signoff.summary_facts import summary_facts
from lmhead_tui.wording import Numeric, figure


@command
def analyze(
    names: Annotated[list[str], typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    *,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Analyse and cache models, and print a summary, or one table for several.

    It goes on past a model that fails, and then exits 2. JSON is one line for each model.
    """
    if len(names) == 1:
        analyze_one(names[0], settings, as_json)
        return
    summaries = []
    for name in names:
        try:
            summaries.append(_summary_of(name, settings, as_json))
        except LmheadError as error:
            complain(f"{name}: {error}")
        else:
            if as_json:
                print_json(summaries[-1])
    if summaries and not as_json:
        print_summaries(summaries)
    if len(summaries) < len(names):
        raise typer.Exit(2)


def analyze_one(
    name: str,
    settings: OpenOptions,
    as_json: bool,
    reveal: bool = False,
    against: str | None = None,
) -> None:
    """Print the summary of one model."""
    summary = _summary_of(name, settings, as_json, reveal, against)
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary, settings, against)


def _summary_of(
    name: str,
    settings: OpenOptions,
    as_json: bool,
    reveal: bool = False,
    against: str | None = None,
) -> Summary:
    """Summarise a model. If its head cannot be analysed, print its status and then raise."""
    try:
        with watching() as progress:
            progress("Finding the model", 0, 0)
            origin = find_origin(name, settings, progress)
            model = open_or_explain(origin, settings, None, progress, reveal, thorough=False)
    except TooBrokenError as error:
        check = failed_check(name, error.diagnosis)
        if as_json:
            print_json({"model": name, "status": check.status, "problems": check.problems})
        else:
            say(name, "bold")
            print_status(check.status, check.headline)
            say()
            print_problems(check.problems)
        raise
    tell_how_found(model)
    base = opened_base(against, settings)
    with watching() as progress:
        return summarise(model, reveal, progress, base=base)


def _print_summary(summary: Summary, settings: OpenOptions, against: str | None) -> None:
    say(summary.model + (f"@{summary.revision[:7]}" if summary.revision else ""), "bold")
    conclusion = summary.conclusion
    print_status(summary.status, conclusion.headline)
    say()
    print_problems(summary.problems)
    say_wrapped(" ".join([*conclusion.found, *conclusion.decided, *summary.warnings]))
    say()
    steps = [
        f"{step.text}: lmhead {step.command} "
        + as_typed(summary.model, settings, against if step.takes_base else None)
        for step in conclusion.next_steps
    ]
    print_facts(("" if place else "Next", step) for place, step in enumerate(steps))
    say()
    print_facts(summary_facts(summary))


def print_summaries(summaries: Sequence[Summary]) -> None:
    """Print the paper's tables 2 to 4 as one, with a column for each model."""
    short = [Path(summary.model).name for summary in summaries]
    names = short if len(set(short)) == len(short) else [summary.model for summary in summaries]
    columns = [_column(summary) for summary in summaries]
    print_table(
        ["", *(Numeric(f"{name}") for name in names)],
        (
            [measure, *(column.get(measure, "-") for column in columns)]
            for measure in max(columns, key=len)
        ),
    )


def _column(summary: Summary) -> dict[str, str]:
    values, vcs, wps = summary.singular_values, summary.vcs, summary.wps
    known = {
        "Status": summary.status.value,
        "Errors": str(sum(problem.severity == "error" for problem in summary.problems)),
        "Sensitive": f"{sum(summary.sensitive.values()):,}",
        "Adverts": f"{summary.adverts.count:,}",
    }
    if not (vcs and wps and summary.curve):
        return known
    return {
        "Tensor": summary.tensor or "",
        "V x d": f"{summary.vocab_size:,} x {summary.hidden_size:,}",
        "Mean VCS": figure(vcs.mean),
        "Max VCS": figure(vcs.max),
        "  at vector": figure(vcs.max_vector, "d"),
        "  its form": vcs.max_form or "-",
        "Chance VCS": figure(vcs.chance),
        "S0": figure(values[0]),
        "S1": figure(values[1] if len(values) > 1 else None),
        "S0/S1": figure(summary.curve.ratio),
        "Shape": summary.curve.shape,
        "WPS mean": figure(wps.mean),
        "WPS std": figure(wps.std),
        "Threshold": figure(wps.threshold),
        "Candidates": f"{wps.candidates:,} ({wps.candidates / summary.vocab_size:.2%})",
        "Likely glitches": f"{summary.likely_glitches:,}",
        **known,
    }
