"""Data to stdout and messages to stderr, with untrusted text kept as text."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from lmhead_tui.audit.views import Token
from lmhead_tui.vocabulary.literal import literal, token_or_blur
from lmhead_tui.wording import Heading, Numeric

Cell = str | Text
_GAP = "  "
_WIDEST_PROSE = 120


def on_terminal() -> bool:
    """Return whether there is a terminal on which the explorer can open."""
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def print_json(data: object) -> None:
    """Print data as one line of ASCII JSON, so that no token can act on a terminal."""
    print(json.dumps(data, default=_fields, allow_nan=False), flush=True)


def say(line: Cell = "", style: str = "") -> None:
    """Print a line on stdout. A string is escaped here, and a Text must already be escaped."""
    _console().print(_text(line), style=style)


def say_wrapped(sentences: str, indent: int = 0) -> None:
    say(Text(" " * indent) + _wrapped(Text(literal(sentences)), indent))


def _wrapped(text: Text, indent: int) -> Text:
    """Wrap text between words on a terminal. A pipe gets one line, which can be searched."""
    console = _console()
    if not console.is_terminal:
        return text
    lines = text.wrap(console, max(min(console.width, _WIDEST_PROSE) - indent, 20))
    return Text("\n" + " " * indent).join(lines)


def tell(message: str) -> None:
    """Print a remark or a warning on stderr."""
    _console(stderr=True).print(_text(message))


def complain(message: str) -> None:
    """Print an error on stderr."""
    lines = "\n".join(map(literal, message.split("\n")))
    _console(stderr=True).print(Text.assemble(("Error: ", "bold red"), lines))


def print_table(headings: Sequence[Heading], rows: Iterable[Sequence[Cell]]) -> None:
    """Print a table. Put tokens in the last column, where right-to-left text moves nothing.

    rich's own Table takes minutes over a whole vocabulary, and cuts cells to fit.
    """
    titles = [Text(literal(str(heading)), "bold") for heading in headings]
    table = [titles, *([_text(cell) for cell in row] for row in rows)]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*table, strict=True)]
    console = _console()
    for row in table:
        parts: list[Cell] = []
        for heading, width, cell in zip(headings, widths, row, strict=True):
            room = " " * (width - cell_len(cell.plain))
            parts += [room, cell, _GAP] if isinstance(heading, Numeric) else [cell, room, _GAP]
        if console.is_terminal:
            line = Text.assemble(*parts)
            line.rstrip()
            console.print(line)
        else:
            print("".join(map(str, parts)).rstrip(" "))


def print_facts(facts: Iterable[tuple[str, Cell]]) -> None:
    """Print names and their values in two aligned columns."""
    listed = list(facts)
    width = max(len(name) for name, _ in listed)
    for name, value in listed:
        say(
            Text.assemble(
                (name.ljust(width), "dim"), _GAP, _wrapped(_text(value), width + len(_GAP))
            )
        )


def token_cell(token: Token, hidden_as: str | None = None) -> Text:
    """Return a token's escaped or blurred text, followed by any sensitive category."""
    category = token.sensitive or hidden_as
    label = (f" {literal(category)}" if category else "", "magenta")
    if token.kind == "padding":
        return Text("(no token)", "dim")
    return Text.assemble(token_or_blur(token.text), label)


def _console(stderr: bool = False) -> Console:
    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, soft_wrap=True, markup=False, emoji=False, highlight=False)


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else Text(literal(cell))


def _fields(value: Any) -> Any:
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return vars(value)
