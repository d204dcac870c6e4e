"""A checkpoint's problems, for people."""

from collections.abc import Iterable

from rich.text import Text

from lmhead_tui.cli.output import say, say_wrapped
from lmhead_tui.signoff.finding import CheckpointFinding

_STYLES = {"error": "bold red", "warning": "yellow"}


def print_problem(state: str, rule: str, message: str, remedy: str, reason: str | None) -> None:
    """`reason` is that of an accepted problem, which needs no remedy."""
    say(Text.assemble((state, _STYLES.get(state, "dim")), " ", (rule, "bold")))
    say_wrapped(message, 2)
    say_wrapped(remedy if reason is None else f"Reason: {reason}", 2)
    say()


def print_problems(problems: Iterable[CheckpointFinding]) -> None:
    for one in problems:
        print_problem(one.state, one.rule, one.message, one.remedy, one.accepted)
