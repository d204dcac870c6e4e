"""`lmhead scan`: find glitch tokens and flagged tokens in text or JSON Lines files."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.watching import watching
from lmhead_tui.features.scan.run import FileCount, Scan, ScannedFile, check_files, scan_files
from lmhead_tui.wording import Numeric, counted


@command("More")
def scan(
    name: ModelName,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Text, JSON Lines or JSON, gzipped or not. - is standard input.",
            show_default=False,
        ),
    ],
    *,
    lines: Annotated[
        int,
        typer.Option("--lines", metavar="N", min=0, help="Lines to list for each token. 0 is all."),
    ] = 20,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Find likely glitches, verified glitches and flagged tokens in your data."""

    check_files(files)  # Before a first analysis, which may take minutes.
    with watching() as progress:
        model = open_model(name, settings, progress)
        result = scan_files(model, files, lines=lines, reveal=reveal, progress=progress)
    for file in result.files:
        _warn(file)
    if as_json:
        print_json(result)
    else:
        _print_scan(result)


def _warn(file: ScannedFile) -> None:
    if file.unparsed_lines:
        tell(
            f"Warning: {file.file} has {counted(file.unparsed_lines, 'line')} of invalid JSON, "
            f"read as plain text. The first is line {file.first_unparsed_line}."
        )
    if not file.characters:
        tell(f"Warning: {file.file} holds no text.")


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
    occurrences = sum(token.count for token in result.tokens)
    say(
        f"Found {len(result.tokens):,} of {counted(result.sought, 'token')} sought, "
        f"{counted(occurrences, 'time')}, in {counted(sum(f.lines for f in result.files), 'line')} "
        f"of {counted(len(result.files), 'file')}."
    )


def _lines(place: FileCount) -> str:
    more = place.line_count - len(place.lines)
    return ", ".join(map(str, place.lines)) + (f" and {more:,} more" if more else "")
