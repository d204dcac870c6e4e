"""`lmhead mixture`: what the model was trained on, estimated from its own text."""

from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import Cell, print_facts, print_json, print_table, say, say_wrapped, tell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.mixture.references import parse_references
from lmhead_tui.features.mixture.result import Mixture
from lmhead_tui.features.mixture.run import estimate_mixture
from lmhead_tui.features.mixture.sampling import CPU_TOKENS, GPU_TOKENS, check_tokens
from lmhead_tui.features.mixture.wording import details, first_samples, interval
from lmhead_tui.wording import Numeric

_BAR_WIDTH = 30


@command
def mixture(
    name: ModelName,
    *,
    tokens: Annotated[
        int | None,
        typer.Option(
            "--tokens",
            metavar="N",
            help=f"How much the model writes: by default up to {CPU_TOKENS:,} tokens on a CPU, "
            f"and {GPU_TOKENS:,} on a GPU. More gives narrower intervals.",
        ),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(
            "--reference",
            metavar="NAME=PATH",
            help="A corpus of your own, in place of the built-in domains. It can repeat.",
        ),
    ] = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Estimate what the model was trained on, by domain, script and topic.

    The estimate comes from text that the model writes unprompted, so this runs the whole model.
    """
    check_tokens(tokens)
    references = parse_references(reference or ())
    model = opened(name, settings)
    with watching() as progress:
        found = estimate_mixture(model, tokens, references, reveal=reveal, progress=progress)
    if as_json:
        print_json(found)
    else:
        _print_mixture(found, model.label)
    for warning in found.warnings:
        tell(f"Warning: {warning}")


def _print_mixture(found: Mixture, label: str) -> None:
    say(f"The training text of {label}, estimated from {found.tokens:,} tokens of its own", "bold")
    say()
    rows: list[list[Cell]] = [
        [
            one.name,
            f"{one.share:.1%}",
            interval(one),
            Text("█" * round(one.share * _BAR_WIDTH), "cyan"),
        ]
        for one in found.domains
    ]
    print_table(["domain", Numeric("share"), Numeric("interval"), ""], rows)
    say()
    for facts in filter(None, (details(found), first_samples(found))):
        print_facts(facts)
        say()
    say_wrapped(found.note)
