"""What `lmhead flag` and `lmhead dismiss` share, which is all but the verdict."""

from typing import Annotated

import typer

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, TokenIds, parse_ids
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.review.decision import Verdict
from lmhead_tui.wording import counted

Category = Annotated[str | None, typer.Option("--category", metavar="C", help="Any name.")]
Note = Annotated[str | None, typer.Option("--note", metavar="TEXT", help="Why.")]
RootCause = Annotated[
    str | None,
    typer.Option(
        "--root-cause",
        metavar="A-D",
        help="A deliberate, B known but not removed, C inadvertent, D a difference of definition.",
    ),
]


def verdict_command(name: str, verdict: Verdict, summary: str) -> None:
    def run(
        model: ModelName,
        ids: TokenIds,
        *,
        category: Category = None,
        note: Note = None,
        root_cause: RootCause = None,
        settings: Settings,
    ) -> None:
        token_ids = set(parse_ids(ids))
        decisions.parse_root_cause(root_cause)
        decisions.decide(
            opened(model, settings),
            token_ids,
            verdict,
            category=category,
            note=note,
            root_cause=root_cause,
        )
        tell(f"{verdict.capitalize()} {counted(len(token_ids), 'token')}.")

    run.__doc__ = f"{summary}\n\nAn earlier category, note or root cause stays unless you give one."
    command("Review", name)(run)
