"""`lmhead scan`: find glitch tokens and flagged tokens in texts and data sets."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.scan.run import FileCount, Scan, scan_files
from lmhead_tui.reading.selection import FileSelection
from lmhead_tui.wording import Numeric, counted


@command
def scan(
    name: ModelName,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Text, JSON, JSON Lines, Parquet or Arrow, compressed or not; a folder or a "
            "pattern. - is standard input.",
            show_default=False,
        ),
    ],
    *,
    lines: Annotated[
        int,
        typer.Option("--lines", metavar="N", min=0, help="Lines to list for each token. 0 is all."),
    ] = 20,
    fail: Annotated[bool, typer.Option("--fail", help="Exit 1 if a token is found.")] = False,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Find glitch tokens, flagged tokens and those that `diagnose` names in your data."""

    FileSelection(files)  # Refuses a wrong path before a first analysis, which may take minutes.
    model = opened(name, settings)
    with watching() as progress:
        result = scan_files(model, files, lines=lines, reveal=reveal, progress=progress)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        print_json(result)
    else:
        _print_scan(result)
    if fail and result.tokens:
        raise typer.Exit(1)


def _print_scan(result: Scan) -> None:
    if result.tokens:
        print_table(
            (Numeric("id"), Numeric("count"), "why", "kind", "token"),
            (
                (str(t.id), f"{t.count:,}", ", ".join(t.reasons), t.kind, token_cell(t))
                for t in result.tokens
            ),
        )
        say()
        print_table(
            (Numeric("id"), Numeric("count"), "file", "lines"),
            (
                (str(token.id), f"{place.count:,}", place.file, _lines(place))
                for token in result.tokens
                for place in token.places
            ),
        )
        say()
    for file in result.files:
        for sentence in file.how_read:
            say(f"{file.file}: {sentence}")
    occurrences = sum(token.count for token in result.tokens)
    say(
        f"Found {len(result.tokens):,} of {counted(result.sought, 'token')} sought, "
        f"{counted(occurrences, 'time')}, in {counted(sum(f.lines for f in result.files), 'line')} "
        f"of {counted(len(result.files), 'file')}."
    )


def _lines(place: FileCount) -> str:
    more = place.line_count - len(place.lines)
    return ", ".join(map(str, place.lines)) + (f" and {more:,} more" if more else "")
