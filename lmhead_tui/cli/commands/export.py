"""`lmhead export`: the flagged tokens as a table or a ban list, or the whole review."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, Reveal
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.export.flags import (
    FORMATS,
    export_flags,
    format_meant,
    format_named,
    format_of,
    save_export,
)
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.ban_trial.result import BanTrial, TrialAnswer
from lmhead_tui.features.ban_trial.run import try_bans
from lmhead_tui.wording import counted

_FORMATS = (
    "csv, json, jsonl, markdown, review, transformers, llama.cpp or vllm. "
    "By default it follows FILE's suffix, and on stdout is csv, or transformers with --try."
)
_SHOWN_CHARACTERS = 160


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
        typer.Option("--try", help="Generate with and without the ban. It needs a causal model."),
    ] = False,
    settings: Settings,
) -> None:
    """Write the flagged tokens as a table or a ban list, or the whole review."""

    path = None if output in (None, Path("-")) else output and check_destination(output)
    default = "transformers" if try_list else "csv"
    name = format_named(format) if format is not None else format_of(path) if path else default
    audited = opened(model, settings)
    result, trial = export_flags(audited, name, reveal=reveal, variants=variants), None
    if try_list:
        with watching() as progress:
            trial = try_bans(audited, result.ids, reveal, progress)
    if path:
        result = save_export(audited, result, path)
    else:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if trial:
        _print_trial(trial)
    if path:
        tell(f"Wrote {counted(result.count, 'token')} to {path} as {name}.")
    if path and format is None and (meant := format_meant(path)) and meant != name:
        tell(f"That is a table of flags. For a {FORMATS[meant].label}, give --format {meant}.")


def _print_trial(trial: BanTrial) -> None:
    for sample in trial.samples:
        tell(f"Prompt: {sample.prompt.strip()}")
        tell(f"  without the list: {_in_words(sample.without_list)}")
        same = sample.with_list == sample.without_list
        tell(f"  with the list:    {'the same' if same else _in_words(sample.with_list)}")
    tell(trial.message if trial.stops else f"Warning: {trial.message}")


def _in_words(generated: TrialAnswer) -> str:
    text = generated.text.strip()
    ending = "stopped" if generated.stopped else "cut off"
    facts = [f"{ending} after {counted(generated.tokens, 'token')}"]
    facts += [f"{generated.banned:,} on the list"] if generated.banned else []
    cut = "…" if len(text) > _SHOWN_CHARACTERS else ""
    return f"{text[:_SHOWN_CHARACTERS]}{cut} ({', '.join(facts)})"
