"""`lmhead logits`: the shape of the sorted logits on text."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.wording import counted


def _option(name: str, metavar: str, help: str, default: str | bool = False) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=default)


@command("Run the model")
def logits(
    name: ModelName,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="TEXT_FILE", help="UTF-8 text.", show_default="built-in text"),
    ] = None,
    *,
    contexts: Annotated[
        int | None, _option("--contexts", "N", "At most N, spread evenly over the files.", "all")
    ] = None,
    context_length: Annotated[
        int | None, _option("--context-length", "N", "Tokens that the model reads at once.", "128")
    ] = None,
    stride: Annotated[
        int | None,
        _option("--stride", "N", "Positions measured in each pass. The paper has 1.", "32"),
    ] = None,
    k: Annotated[
        int | None, _option("-k", "K", "Fit the top K too, and lead with that fit.", "500")
    ] = None,
    temperature: Annotated[
        float, _option("--temperature", "T", "Divide the logits by T.", True)
    ] = 1.0,
    random_init: Annotated[
        bool, typer.Option("--random-init", help="Run the same architecture untrained.")
    ] = False,
    revisions: Annotated[
        list[str] | None,
        _option("--revision", "R,R", "Follow training through these revisions on the Hub."),
    ] = None,
    checkpoints: Annotated[
        list[str] | None,
        _option("--checkpoint", "FOLDER", "Follow it through this checkpoint, or all in FOLDER."),
    ] = None,
    prompt: Annotated[
        str | None, _option("--prompt", "TEXT", "Show each position of this text instead.")
    ] = None,
    csv: Annotated[
        Path | None, _option("--csv", "FILE", "Write a row for each context. - is stdout.")
    ] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
    settings: Settings,
) -> None:
    """Fit z(r) = mu - alpha ln r to the sorted logits on text, beside what noise gives.

    It also measures how far the text uses each vector and each flagged token. Runs are cached.
    """
    from lmhead_tui.audit.logits import study_logits
    from lmhead_tui.audit.logits_contexts import Prompter
    from lmhead_tui.cli.logits import print_prompt, print_study
    from lmhead_tui.export.contexts import check_csv_destination, save_contexts, write_contexts
    from lmhead_tui.inference.logits.protocol import Protocol
    from lmhead_tui.inference.logits.texts import check_texts

    protocol = Protocol(contexts, context_length, stride, k, temperature)
    if prompt is not None and (files or contexts or stride or revisions or checkpoints):
        raise LmheadError(
            "--prompt takes no text file, --contexts, --stride, --revision or --checkpoint."
        )
    if (to_stdout := csv == Path("-")) and as_json:
        raise LmheadError("JSON and CSV cannot share stdout. Give --csv a file's name.")
    if csv and not to_stdout:
        check_csv_destination(csv)
    with watching() as progress:
        texts = check_texts(files or (), progress)
    model, study = opened(name, settings), None

    with watching() as progress:
        if prompt is None:
            study = study_logits(
                model,
                texts,
                protocol,
                random_init=random_init,
                checkpoints=checkpoints or (),
                revisions=" ".join(revisions or ()).replace(",", " ").split(),
                progress=progress,
            )
            read = study.contexts
        else:
            read = Prompter(model, random_init).read(prompt, protocol, progress)
        if csv and not to_stdout:
            save_contexts(read, csv, reveal, progress)

    if to_stdout:
        write_contexts(read, sys.stdout, reveal)
    elif as_json:
        print_json(study.summary(reveal) if study else [*read.every(reveal)])
    elif study:
        print_study(study, reveal)
    else:
        print_prompt(read, reveal)
    if csv and not to_stdout:
        tell(f"Wrote {counted(read.count, 'context')} to {csv}.")
