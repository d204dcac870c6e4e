"""The process: choose the command, and turn faults into messages and exit codes."""

import difflib
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from typer.main import get_command_name

from lmhead_tui.cli import commands
from lmhead_tui.cli.app import SECTIONS, app
from lmhead_tui.cli.output import complain
from lmhead_tui.errors import LmheadError

_ROOT_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        app(_with_command(list(sys.argv[1:] if arguments is None else arguments)), "lmhead")
    except LmheadError as error:
        complain(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    sys.exit(0)


def _with_command(arguments: list[str]) -> list[str]:
    """`lmhead MODEL` is short for `lmhead explore MODEL`."""
    names = _load_commands()
    first = arguments[0] if arguments else ""
    if first in names or first in _ROOT_FLAGS:
        return arguments
    # Without this, `lmhead analyse gpt2` would complain of one model too many.
    if len(arguments) > 1 and not arguments[1].startswith("-") and not os.path.lexists(first):
        for name in difflib.get_close_matches(first, names, n=1, cutoff=0.7):
            raise LmheadError(f"There is no command {first!r}. Did you mean `lmhead {name}`?")
    return ["explore", *arguments]


def _load_commands() -> list[str]:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    registered = app.registered_commands
    registered.sort(key=lambda info: SECTIONS.index(info.rich_help_panel))
    return [
        info.name or get_command_name(info.callback.__name__)
        for info in registered
        if info.callback
    ]
