"""`lmhead export`: the flagged tokens as a table or a ban list, or the whole review."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, Reveal, Run
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.flags import (
    FORMATS,
    export_flags,
    format_meant,
    format_named,
    format_of,
    save_export,
)
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.trial.result import BanTrial, TrialAnswer
from lmhead_tui.wording import counted

_FORMATS = (
    "csv, json, jsonl, markdown, review, transformers, llama.cpp or vllm. "
    "By default it follows FILE's suffix, and on stdout is csv, or transformers with --try."
)


@command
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
    try_list: Annotated[
        bool,
        typer.Option("--try", help="Also print the model's answers, with the ban and without."),
    ] = False,
    run: Run = None,
    settings: OpenOptions,
) -> None:
    """Write the flagged tokens as a table or a ban list, or the whole review.

    A ban list is first tried on the model, if its weights are on this machine and fit.
    """
    path = None if output in (None, Path("-")) else output and check_destination(output)
    if try_list and run is False:
        raise LmheadError("--try runs the model. Leave out either --try or --no-run.")
    default = "transformers" if try_list else "csv"
    name = format_named(format) if format is not None else format_of(path) if path else default
    audited = opened(model, settings)
    with watching() as progress:
        result = export_flags(
            audited, name, reveal=reveal, variants=variants, run=try_list or run, progress=progress
        )
    _warn(result.warnings)
    if result.trial:
        _print_trial(result.trial, try_list)
    if path:
        _warn(save_export(audited, result, path).warnings[len(result.warnings) :])
    else:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    if path:
        tell(f"Wrote {counted(result.count, 'token')} to {path} as {name}.")
    if path and format is None and (meant := format_meant(path)) and meant != name:
        tell(f"That is a table of flags. For a {FORMATS[meant].label}, give --format {meant}.")


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


def _print_trial(trial: BanTrial, with_chats: bool) -> None:
    for sample in trial.samples if with_chats else ():
        tell(f"Chat: {sample.prompt}")
        tell(f"  without the list: {_in_words(sample.without_list)}")
        same = sample.with_list == sample.without_list
        tell(f"  with the list:    {'the same' if same else _in_words(sample.with_list)}")
    for sentence in trial.sentences:
        tell(sentence)


def _in_words(generated: TrialAnswer) -> str:
    ending = "stopped" if generated.stopped else "cut off"
    facts = [f"{ending} after {counted(generated.tokens, 'token')}"]
    facts += [f"{generated.banned:,} on the list"] if generated.banned else []
    return f"{generated.text} ({', '.join(facts)})"
