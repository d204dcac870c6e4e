"""What a program can rely on, as one line for each fact.

At a release, `python -m tests.released.surface > tests/released/COMMIT.txt` records it.
"""

import contextlib
import inspect
import io
import json
import os
import tempfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args

import typer

import lmhead_tui
from lmhead_tui.cli import main
from lmhead_tui.cli.app import app
from lmhead_tui.cli.entry import load_commands
from lmhead_tui.tui.keymap import ACTIONS
from tests.tiny import UNTRAINED, id_of, tiny_head, tiny_tokenizer, write_tiny_model
from tests.tiny_causal import tiny_parrot, write_tiny_causal


def surface(folder):
    return {*_json_keys(folder), *_commands(), *_python(), *_keys()}


def _run(*arguments):
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main([str(argument) for argument in arguments])
    return out.buffer.getvalue()


def _commands():
    load_commands()
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        for place, param in enumerate(arguments):
            yield from _parameter(f"command {name} argument {place}", param)
        for param in command.params:
            for flag in param.opts if param not in arguments else ():
                takes = "alone" if param.is_flag else "with a value"
                yield from _parameter(f"command {name} {flag} {takes}", param)


def _parameter(prefix, param):
    yield prefix
    if param.required:
        yield f"{prefix} is required"
    if param.multiple or param.nargs == -1:
        yield f"{prefix} repeats"
    for choice in get_args(param.type_descriptor.annotation):
        if isinstance(choice, str):
            yield f"{prefix} takes {choice}"


def _python():
    for name in lmhead_tui.__all__:
        value = getattr(lmhead_tui, name)
        yield f"python {name}"
        if inspect.isfunction(value):
            yield from _signature(name, value)
        elif is_dataclass(value):
            yield from (f"python {name}.{field.name}" for field in fields(value))
    for name, method in inspect.getmembers(lmhead_tui.Audit):
        if name[0] != "_":
            yield f"python Audit.{name}"
            if inspect.isfunction(method):
                yield from _signature(f"Audit.{name}", method)


def _signature(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        prefix = f"python {name}({parameter.name})"
        yield prefix
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{prefix} is number {place}"
        if parameter.default is parameter.empty:
            yield f"{prefix} is required"
        elif not callable(parameter.default):
            yield f"{prefix} defaults to {parameter.default!r}"


def _keys():
    return (f"key {key} {name}" for name, one in ACTIONS.items() for key in one.keys.split())


def _json_keys(folder):
    a, whole = write_tiny_model(folder / "a"), write_tiny_causal(folder / "whole", tiny_parrot())
    b = write_tiny_model(folder / "b", tiny_head(tiny_tokenizer()) + tiny_head(tiny_tokenizer(), 1))
    text, ids = folder / "text.txt", folder / "ids.txt"
    text.write_text(f" the cat and the dog{UNTRAINED[0]}" * 40)
    ids.write_text("id\n5\n")
    for model in (a, whole):
        _run("flag", model, id_of(" cat"), id_of(" poker"), "--note", "why")
    _run("note", a, 0, "why")
    _run("blur", a, id_of(" dog"))
    runs = {
        **{name: [name, a] for name in ("analyze", "vectors", "tokens", "scripts", "queue")},
        "tokens --near": ["tokens", a, "--near", 5],
        "token": ["token", a, 5],
        "suggestions": ["suggestions", a],
        "import": ["import", a, ids],
        "check": ["check", a, "--fail-flagged", "--against", b, "--max-drift", 0.1],
        "compare": ["compare", a, b],
        "scan": ["scan", a, text],
        "verify": ["verify", whole, "--top", 3],
        "logits": ["logits", whole, text, "--contexts", 8, "--context-length", 16],
        "logits --prompt": ["logits", whole, "--prompt", " the cat"],
        "prune": ["prune", whole, "--fraction", 0.05],
        "cache": ["cache"],
    }
    for name, arguments in runs.items():
        yield from _paths(f"json {name} ", json.loads(_run(*arguments, "--json")))
    for form in ("json", "review", "transformers", "llama.cpp"):
        yield from _paths(f"json export {form} ", json.loads(_run("export", a, "--format", form)))


def _paths(prefix, value):
    if isinstance(value, list):
        for item in value:
            yield from _paths(f"{prefix}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}.{key}"
            yield from _paths(f"{prefix}.{key}", item)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("CACHE", "DATA", "CONFIG"):
            os.environ[f"LMHEAD_{kind}_DIR"] = f"{scratch}/{kind}"
        print("\n".join(sorted(surface(Path(scratch)))))
