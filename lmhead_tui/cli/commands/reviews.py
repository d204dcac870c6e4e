"""`lmhead reviews`: the reviews on this machine, or what one model's review holds."""

from dataclasses import replace
from typing import Annotated

import typer

from lmhead_tui.audit.conflicts import list_conflicts
from lmhead_tui.audit.markers import marker_warnings
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.signing import signed_state
from lmhead_tui.audit.standing import list_standing
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.review.decision import VERDICTS
from lmhead_tui.review.stored_reviews import stored_reviews
from lmhead_tui.wording import Numeric, counted, some_ids

_MODEL = "Show this model's standing decisions, conflicts, accepted problems and signature."


@command("Review")
def reviews(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help=_MODEL, show_default=False)
    ] = None,
    *,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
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


def _show(model: Model, reveal: bool, as_json: bool) -> None:
    counts = {verdict: len(model.with_verdict(verdict)) for verdict in VERDICTS}
    standing, conflicts = list_standing(model, reveal), list_conflicts(model, reveal)
    accepted = [
        replace(one, reason=model.prose(one.reason, reveal) or "")
        for _, one in sorted(model.review.acceptances.items())
    ]
    signed = signed_state(model, reveal)
    for warning in marker_warnings(model, reveal):
        tell(f"Warning: {warning}")
    if as_json:
        lists = {"standing": standing, "conflicts": conflicts}
        lists["accepted"] = [vars(one) | {"ids": one.ids} for one in accepted]
        print_json({"model": model.name, **counts, **lists, "signed": signed})
        return
    say(f"{model.label}: {counts['flagged']:,} flagged, {counts['dismissed']:,} dismissed.")
    sections = {
        "Standing decisions": [
            f"{one.reviewer} {one.verdict} {one.filter!r} "
            f"({counted(one.covers, 'token')}): {one.reason}"
            for one in standing
        ],
        "Conflicts": [
            one.message + (f" Why it was dismissed: {one.note}" if one.note else "")
            for one in conflicts
        ],
        "Accepted problems": [
            f"{one.reviewer} accepted {one.rule}"
            f"{f' ({some_ids(one.ids)})' if one.ids else ''}: {one.reason}"
            for one in accepted
        ],
    }
    for title, lines in sections.items():
        if lines:
            say()
            say(title, "bold")
            for line in lines:
                say(f"  {line}")
    say()
    say(signed.message)
    if signed.signature and signed.signature.statement:
        say(f"  {signed.signature.statement}")
