"""`lmhead reviews`: the reviews on this machine, or what one model's review holds."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.review.stored_reviews import stored_reviews
from lmhead_tui.signoff.review_state import review_state
from lmhead_tui.wording import Numeric, counted, some_ids

_MODEL = "Show this model's standing decisions, conflicts, accepted problems and signature."


@command
def reviews(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help=_MODEL, show_default=False)
    ] = None,
    *,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """List the reviews on this machine, or show what one model's review holds.

    `lmhead import MODEL --stored ID` takes in any of those listed.
    """
    if model is None:
        _list_stored(as_json)
    else:
        _show(opened(model, settings), reveal, as_json)


def _list_stored(as_json: bool) -> None:
    stored = stored_reviews()
    if as_json:
        print_json([vars(one) | {"path": str(one.path)} for one in stored])
        return
    if not stored:
        tell("No review is stored on this machine.")
        return
    print_table(
        ("id", *map(Numeric, ("decisions", "standing", "accepted")), "last decision", "model"),
        (
            (one.id, "", "", "", "", "(cannot be read)")
            if one.error
            else (
                one.id,
                *(f"{count:,}" for count in (one.decisions, one.standing, one.accepted)),
                one.last_decided_at[:16].replace("T", " "),
                one.model,
            )
            for one in stored
        ),
    )
    for one in stored:
        if one.error:
            tell(f"Warning: {one.error}")
    tell("Take one in with `lmhead import MODEL --stored ID`.")


def _show(model: AuditState, reveal: bool, as_json: bool) -> None:
    state = review_state(model, reveal)
    for warning in state.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        print_json(state)
        return
    say(f"{model.label}: {state.flagged:,} flagged, {state.dismissed:,} dismissed.")
    sections = {
        "Standing decisions": [
            f"{one.reviewer} {one.verdict} {one.filter!r} "
            f"({counted(one.covers, 'token')}): {one.reason}"
            for one in state.standing
        ],
        "Conflicts": [
            one.message + (f" Why it was dismissed: {one.note}" if one.note else "")
            for one in state.conflicts
        ],
        "Accepted problems": [
            f"{one.reviewer} accepted {one.rule}"
            f"{f' ({some_ids(one.ids)})' if one.ids else ''}: {one.reason}"
            for one in state.accepted
        ],
    }
    for title, lines in sections.items():
        if lines:
            say()
            say(title, "bold")
            for line in lines:
                say(f"  {line}")
    say()
    say(state.signed.message)
    if (signature := state.signed.signature) and signature.statement:
        say(f"  {signature.statement}")
