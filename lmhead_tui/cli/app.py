"""The typer application, and how a command joins it."""

import functools
import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.models import CommandInfo

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.version import __version__

JOBS = {
    "Fix a fine-tune": "diagnose repair verify scan compare",
    "Sign off a release": "explore analyze queue check accept sign report export",
    "Sign off: decisions outside the explorer": (
        "flag dismiss unflag blur unblur suggestions import reviews"
    ),
    "Study a model": "mixture topics explain vectors tokens token scripts logits plot note prune",
    "Housekeeping": "cache",
}
"""The commands as `--help` lists them: by job, and in the order of use."""

_JOB_OF = {name: job for job, names in JOBS.items() for name in names.split()}
Command = Callable[..., None]


def _without_flag_values(params: list[Any]) -> list[Any]:
    """typer's help writes <bool> after a flag, as if it took a value."""
    for param in params:
        if getattr(param, "is_flag", False):
            param.metavar = ""
    return params


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters, with no value shown after a flag."""
        return _without_flag_values(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters, with no value shown after a flag."""
        return _without_flag_values(super().get_params(ctx))


app = typer.Typer(
    name="lmhead",
    cls=_Group,
    pretty_exceptions_enable=False,  # Its tracebacks can show locals, and so hidden text.
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lmhead {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find what is wrong with a language model, repair it, and see what it has learned.

    `lmhead MODEL` opens the explorer, and `lmhead` alone lists models to pick from.
    """


def command(function: Command) -> Command:
    """Register a command. A parameter `settings` becomes the options for reading a model."""
    name = function.__name__.rstrip("_")
    takes_settings = "settings" in inspect.signature(function).parameters
    app.command(name, cls=_Command, rich_help_panel=_JOB_OF[name])(
        _with_reading_options(function) if takes_settings else function
    )
    return function


def help_order(info: CommandInfo) -> int:
    return [*_JOB_OF].index(info.name or "")


def _reading(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Reading the model")


def _settings(
    device: Annotated[str, _reading("--device", "auto, cpu, cuda or cuda:N.", "DEVICE")] = "auto",
    tensor: Annotated[
        str | None, _reading("--tensor", "Read this tensor as the head.", "NAME")
    ] = None,
    tokenizer: Annotated[
        str | None, _reading("--tokenizer", "Take the tokenizer from this id or path.", "SOURCE")
    ] = None,
    base: Annotated[
        str | None,
        _reading("--base", "An adapter's base model, if it has moved.", "MODEL"),
    ] = None,
    fold_norm: Annotated[
        bool, _reading("--fold-norm", "Multiply the head by the final norm's gain.")
    ] = False,
    trust_remote_code: Annotated[
        bool, _reading("--trust-remote-code", "Allow code from the model's repo to run.")
    ] = False,
    refresh: Annotated[bool, _reading("--refresh", "Check the Hub for a new commit.")] = False,
    lexicon: Annotated[
        list[Path] | None, _reading("--lexicon", "Add a word list or allow-list.", "FILE")
    ] = None,
) -> OpenOptions:
    read = ReadOptions(tensor, tokenizer, fold_norm, trust_remote_code, base)
    return OpenOptions(device, read, refresh, tuple(lexicon or ()))


def as_typed(model: str, settings: OpenOptions, against: str | None = None) -> str:
    """Give the arguments with which another command reads this model in the same way."""
    words = [model, "--against", against] if against else [model]
    for name, value in vars(settings.read).items():
        flag = f"--{name.replace('_', '-')}"
        if value:
            words += [flag] if value is True else [flag, value]
    words += [word for path in settings.lexicons for word in ("--lexicon", str(path))]
    return shlex.join(words)


def _with_reading_options(function: Command) -> Command:
    shared = inspect.signature(_settings).parameters
    own = [p for p in inspect.signature(function).parameters.values() if p.name != "settings"]

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        settings = _settings(**{name: arguments.pop(name) for name in shared})
        function(settings=settings, **arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
