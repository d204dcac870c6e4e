"""`lmhead accept`: let a problem pass, with a reason."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.accepting import accept_rule, unaccept_rule
from lmhead_tui.features.diagnose.rules.table import checked_rule
from lmhead_tui.features.diagnose.run import find_base
from lmhead_tui.wording import counted


@command
def accept(
    model: ModelName,
    rule: Annotated[str, typer.Argument(metavar="RULE", help="A rule that `diagnose` printed.")],
    *,
    reason: Annotated[
        str, typer.Option("--reason", metavar="TEXT", help="Why it may stay. The review keeps it.")
    ] = "",
    against: Annotated[
        str | None,
        typer.Option("--against", metavar="BASE", help="The base model, if the rule needs one."),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the acceptance back.")] = False,
    settings: OpenOptions,
) -> None:
    """Accept a problem with a reason, so that it no longer fails `diagnose` or `check`."""
    rule = checked_rule(rule)
    if remove == bool(reason.strip()):
        raise LmheadError('Give either --reason "why it may stay" or --remove.')
    audited = opened(model, settings)
    if remove:
        tell(f"Removed {counted(unaccept_rule(audited, rule), 'acceptance')} of {rule}.")
        return
    with watching() as progress:
        problems = accept_rule(audited, rule, reason, find_base(against, settings), progress)
    for problem in problems:
        tell(f"Accepted {rule}: {problem.message}")
    if not problems:
        tell(f"Accepted that {rule} was not checked on these files.")
