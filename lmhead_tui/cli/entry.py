"""The process: choose the command, and turn faults into messages and exit codes."""

import difflib
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

from lmhead_tui.cli import commands
from lmhead_tui.cli.app import app, help_order
from lmhead_tui.cli.output import complain
from lmhead_tui.errors import LmheadError

COMMANDS = {one.name.rstrip("_"): one.name for one in pkgutil.iter_modules(commands.__path__)}
"""This maps each command's name to its module's name."""

_ROOT_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        typed = _with_command(list(sys.argv[1:] if arguments is None else arguments))
        # A command starts sooner without the others, which only help and completion need.
        lists_all = typed[0] in ("-h", "--help") or "_LMHEAD_COMPLETE" in os.environ
        load_commands(COMMANDS if lists_all else COMMANDS.keys() & typed[:1])
        try:
            app(typed, "lmhead")
        finally:
            sys.stdout.flush()
    except LmheadError as error:
        complain(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    sys.exit(0)


def _with_command(arguments: list[str]) -> list[str]:
    """`lmhead MODEL` is short for `lmhead explore MODEL`."""
    first = arguments[0] if arguments else ""
    if first in COMMANDS or first in _ROOT_FLAGS:
        return arguments
    # Without this, `lmhead analyse gpt2` would complain of one model too many.
    if len(arguments) > 1 and not arguments[1].startswith("-") and not os.path.lexists(first):
        for name in difflib.get_close_matches(first, COMMANDS, n=1, cutoff=0.7):
            raise LmheadError(f"There is no command {first!r}. Did you mean `lmhead {name}`?")
    return ["explore", *arguments]


def load_commands(names: Iterable[str] = COMMANDS) -> None:
    for name in names:
        importlib.import_module(f"{commands.__name__}.{COMMANDS[name]}")
    app.registered_commands.sort(key=help_order)
