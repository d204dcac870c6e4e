"""`lmhead import`: decisions from a file or from another model's review."""

from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName
from lmhead_tui.cli.output import print_json, say
from lmhead_tui.cli.watching import opened
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.importing import Imported, ImportOptions, import_listing
from lmhead_tui.features.importing.carry_over import carry_from, carry_over, latest_review
from lmhead_tui.review.decision import Verdict
from lmhead_tui.review.reading import read_listing
from lmhead_tui.review.stored_reviews import stored_review

_FILE = "An export, a table, or a list of ids or tokens. - is stdin."


@command
def import_(
    model: ModelName,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=_FILE)] = None,
    *,
    other: Annotated[
        str | None, typer.Option("--from", metavar="A", help="Carry this model's review over.")
    ] = None,
    stored: Annotated[
        str | None,
        typer.Option(
            "--stored", metavar="ID", help="Take in a review that `lmhead reviews` lists."
        ),
    ] = None,
    dismiss: Annotated[
        bool, typer.Option("--dismiss", help="Dismiss the rows that give no verdict.")
    ] = False,
    category: Annotated[
        str | None,
        typer.Option("--category", metavar="C", help="The category of rows without one."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace newer decisions and others' flags.")
    ] = False,
    skip_unmatched: Annotated[
        bool, typer.Option("--skip-unmatched", help="Pass over text that is no token here.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Take in decisions from a file or from another model's review.

    With no source, it carries over the latest review made under the same name, or else the latest
    of the same vocabulary.
    """

    if sum(source is not None for source in (file, other, stored)) > 1:
        raise LmheadError("Give only one of FILE, --from and --stored.")
    verdict: Verdict = "dismissed" if dismiss else "flagged"
    options = ImportOptions(verdict, category, overwrite, skip_unmatched, dry_run)
    listing = file and read_listing(Path("/dev/stdin") if file == Path("-") else file)
    offer = None if stored is None else stored_review(stored)
    audited = opened(model, settings)
    if listing:
        result = import_listing(audited, listing, options)
    elif other is not None:
        result = carry_from(audited, opened(other, OpenOptions(settings.device)), options)
    elif offer := offer or latest_review(audited):
        result = carry_over(audited, offer, options)
    else:
        raise LmheadError(
            "No other model with this name or vocabulary has been reviewed. Name a file, give "
            "--from with a reviewed model, or --stored with an id from `lmhead reviews`."
        )
    if as_json:
        print_json(result)
    else:
        _print_imported(result, dry_run)


def _print_imported(result: Imported, dry_run: bool) -> None:
    say(f"{'Would import' if dry_run else 'Imported'} {result.taken()} from {result.source}.")
    for remark in (*result.how_read, *result.remarks()):
        say(remark)
