"""`lmhead flag`, `dismiss`, `unflag`, `blur`, `unblur` and `note`."""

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


def _verdict_command(name: str, verdict: Verdict, summary: str) -> None:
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


_verdict_command("flag", "flagged", "Flag tokens for export.")
_verdict_command("dismiss", "dismissed", "Record that tokens were looked at and are fine.")


@command("Review")
def unflag(model: ModelName, ids: TokenIds, *, settings: Settings) -> None:
    """Remove tokens' flags or dismissals."""
    token_ids = parse_ids(ids)
    tell(f"Removed {counted(decisions.undecide(opened(model, settings), token_ids), 'decision')}.")


@command("Review")
def blur(
    model: ModelName,
    ids: TokenIds,
    *,
    category: Annotated[
        str, typer.Option("--category", metavar="C", help="A category of the lexicon, or other.")
    ] = "other",
    settings: Settings,
) -> None:
    """Treat tokens as sensitive, whatever the lexicon says."""
    token_ids = set(parse_ids(ids))
    decisions.set_blur(opened(model, settings), token_ids, category)
    tell(f"Blurred {counted(len(token_ids), 'token')}.")


@command("Review")
def unblur(model: ModelName, ids: TokenIds, *, settings: Settings) -> None:
    """Treat tokens as harmless, whatever the lexicon says."""
    token_ids = set(parse_ids(ids))
    decisions.set_blur(opened(model, settings), token_ids, None)
    tell(f"Unblurred {counted(len(token_ids), 'token')}.")


@command("Review")
def note(
    model: ModelName,
    vector: Annotated[int, typer.Argument(metavar="VECTOR", help="Its index.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Empty to remove the note.")],
    *,
    settings: Settings,
) -> None:
    """Put a note on a vector."""
    decisions.note_vector(opened(model, settings), vector, text)
    tell(f"{'Saved' if text.strip() else 'Removed'} the note on vector {vector}.")
