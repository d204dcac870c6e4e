"""Arguments and flags that several commands share, so that each means one thing."""

import re
from collections.abc import Iterable
from typing import Annotated

import typer

from lmhead_tui.errors import LmheadError

MODEL_HELP = "A Hub id, id@revision, a model or adapter folder, a weights file or a tokenizer file."

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP, show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Base = Annotated[
    str | None,
    typer.Option(
        "--against",
        metavar="BASE",
        help="The model that this one was tuned from. Findings that it has too need no decision.",
    ),
]
Run = Annotated[
    bool | None,
    typer.Option(
        "--run/--no-run",
        help="Run the model, downloading its weights if need be, or do without running it. "
        "By default it is run if its weights are on this machine and fit in memory.",
        show_default=False,
    ),
]
Endpoint = Annotated[
    str | None,
    typer.Option(
        "--endpoint", metavar="URL", help="Run the model on this vLLM or llama.cpp server."
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="RULE", help="Leave out this rule. It can be repeated."),
]
Reveal = Annotated[bool, typer.Option("--reveal", help="Show the text of sensitive tokens.")]


def split_words(typed: Iterable[str] | None) -> list[str]:
    """Split the values of a repeatable option at commas and spaces."""
    return [word for text in typed or () for word in re.split(r"[,\s]+", text.strip())]


def parse_ids(typed: Iterable[str]) -> list[int]:
    parts = [part for text in typed for part in re.split(r"[,\s]+", text) if part]
    for place, part in enumerate(parts, 1):
        if not re.fullmatch(r"-?[0-9]{1,18}", part):
            raise LmheadError(
                f"Token id number {place}, {part!r}, is not a whole number. "
                "Find a token's id with `lmhead tokens --search`."
            )
    if not parts:
        raise LmheadError("No token id was given.")
    return [int(part) for part in parts]
