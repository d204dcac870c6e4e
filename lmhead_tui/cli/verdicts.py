"""What the commands that decide tokens share: the ways to name tokens, and the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import typer

from lmhead_tui.audit import decisions
from lmhead_tui.audit.naming import id_of_text
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, parse_ids
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import Verdict, checked_prose
from lmhead_tui.signoff.by_filter import decide_by_filter
from lmhead_tui.wording import counted

Ids = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID]...", help="Token ids, with spaces or commas.", show_default=False),
]
Texts = Annotated[
    list[str] | None,
    typer.Option(
        "--text",
        metavar="TEXT",
        help="A token by its exact text, with any leading space. It can be repeated.",
    ),
]
Filters = Annotated[
    list[str] | None,
    typer.Option(
        "--filter",
        metavar="WORDS",
        help="Decide every token that these filter words match, here and in later checkpoints.",
    ),
]
Category = Annotated[
    str | None, typer.Option("--category", metavar="C", help="A label of your own.")
]
Note = Annotated[
    str | None, typer.Option("--note", metavar="TEXT", help="Your reason. --filter needs one.")
]
RootCause = Annotated[
    str | None,
    typer.Option(
        "--root-cause",
        metavar="A-D",
        help="A deliberate, B known but not removed, C inadvertent, D a difference of definition.",
    ),
]


@dataclass(frozen=True)
class Chosen:
    """The tokens or the filter that a command was given, checked before the model is opened."""

    ids: Sequence[int]
    texts: Sequence[str]
    filter: str | None

    @classmethod
    def typed(
        cls, ids: list[str] | None, texts: list[str] | None, filters: list[str] | None = None
    ) -> Self:
        """Parse what was typed. Either tokens or a filter must be given."""
        if filters and (ids or texts):
            raise LmheadError(
                "Give either tokens or --filter, not both. "
                "A filter of several words goes in quotes, as in --filter 'advert han'."
            )
        if not (ids or texts or filters):
            raise LmheadError("No token was given. Give its id, or its text with --text.")
        return cls(
            parse_ids(ids) if ids else [], texts or [], " ".join(filters) if filters else None
        )

    def ids_in(self, model: AuditState) -> list[int]:
        """Return the chosen ids, looking up in this model the tokens that were given by text."""
        return [*self.ids, *(id_of_text(model, text) for text in self.texts)]


def verdict_command(name: str, verdict: Verdict, summary: str) -> None:
    """Register the command `name`, which records `verdict` and has `summary` as its help."""

    def run(
        model: ModelName,
        ids: Ids = None,
        *,
        text: Texts = None,
        filter: Filters = None,
        category: Category = None,
        note: Note = None,
        root_cause: RootCause = None,
        settings: OpenOptions,
    ) -> None:
        chosen = Chosen.typed(ids, text, filter)
        decisions.parse_root_cause(root_cause)
        if not checked_prose(note or "", "note") and filter:
            raise LmheadError("A decision by --filter needs a reason. Give it with --note.")
        audited = opened(model, settings)
        details: dict[str, Any] = {"category": category, "root_cause": root_cause}
        if chosen.filter is None:
            decided = decisions.decide(
                audited, chosen.ids_in(audited), verdict, note=note, unseen=None, **details
            )
            tell(f"{verdict.capitalize()} {counted(len(decided.ids), 'token')}.")
            remarks = decided.remarks
        else:
            done, remarks = decide_by_filter(audited, chosen.filter, verdict, note or "", **details)
            tell(done)
        for remark in remarks:
            tell(remark)

    run.__doc__ = f"{summary}\n\nAn earlier category, note or root cause stays unless you give one."
    run.__name__ = name
    command(run)
