"""`lmhead export`: the flagged tokens as a table or a ban list, or the whole review."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, Reveal
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.export.flags import export_flags, format_named, format_of, write_export
from lmhead_tui.export.saving import check_destination
from lmhead_tui.wording import counted

_FORMATS = (
    "csv, json, jsonl, markdown, review, transformers, llama.cpp or vllm. "
    "By default it follows FILE's suffix, and is csv on stdout."
)


@command("Sign off")
def export(
    model: ModelName,
    *,
    format: Annotated[str | None, typer.Option("--format", metavar="F", help=_FORMATS)] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, not stdout.")
    ] = None,
    reveal: Reveal = False,
    variants: Annotated[
        bool, typer.Option("--variants", help="Add each token's case and space variants.")
    ] = False,
    settings: Settings,
) -> None:
    """Write the flagged tokens as a table or a ban list, or the whole review."""

    path = None if output in (None, Path("-")) else output and check_destination(output)
    name = format_named(format) if format is not None else format_of(path) if path else "csv"
    result = export_flags(opened(model, settings), name, reveal=reveal, variants=variants)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if path:
        write_export(result, path)
        tell(f"Wrote {counted(result.count, 'token')} to {path} as {name}.")
    else:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
