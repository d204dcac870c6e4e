"""A checkpoint's problems, for people."""

from collections.abc import Iterable

from rich.text import Text

from lmhead_tui.cli.output import say, say_wrapped
from lmhead_tui.features.diagnose.result import Problem, Status
from lmhead_tui.signoff.finding import CheckpointFinding

_STYLES = {"error": "bold red", "warning": "yellow"}
_STATUS_STYLES = {
    Status.BROKEN: "bold red",
    Status.UNCHECKED: "bold yellow",
    Status.REVIEW: "bold yellow",
    Status.READY: "bold green",
}


def print_problem(state: str, problem: Problem | CheckpointFinding, reason: str | None) -> None:
    """Print one problem. `reason` is that of an accepted problem, which needs no remedy."""
    say(Text.assemble((state, _STYLES.get(state, "dim")), " ", (problem.rule, "bold")))
    say_wrapped(problem.message, 2)
    for line in problem.evidence:
        say_wrapped(line, 4)
    if problem.cause:
        say_wrapped(f"Likely cause: {problem.cause}", 2)
    say_wrapped(problem.remedy if reason is None else f"Reason: {reason}", 2)
    say()


def print_problems(problems: Iterable[CheckpointFinding]) -> None:
    for one in problems:
        print_problem(one.state, one, one.accepted)


def print_status(status: Status, headline: str) -> None:
    """Print the status line."""
    say(headline, _STATUS_STYLES[status])
