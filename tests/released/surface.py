"""The names that a program can rely on today, under the subject that each belongs to."""

import inspect
import json

import typer

import lmhead_tui
from lmhead_tui.cli.app import app
from lmhead_tui.cli.entry import load_commands
from lmhead_tui.tui.keymap import ACTIONS
from tests.tiny import UNTRAINED, id_of, tiny_head, tiny_tokenizer, write_tiny_model
from tests.tiny_causal import tiny_parrot, write_tiny_causal


def commands():
    """Give each command's flags."""
    load_commands()
    return {
        name: {flag for param in command.params for flag in param.opts}
        for name, command in typer.main.get_command(app).commands.items()
    }


def python():
    """Give each public name's parameters, bare and, where they can go by position, as `1:name`."""
    members = {name: getattr(lmhead_tui, name) for name in lmhead_tui.__all__}
    members |= {f"Audit.{name}": one for name, one in inspect.getmembers(lmhead_tui.Audit)}
    return {name: _parameters(member) for name, member in members.items()}


def _parameters(member):
    given = inspect.signature(member).parameters if inspect.isfunction(member) else {}
    parameters = [one for name, one in given.items() if name != "self"]
    by_position = [one for one in parameters if one.kind is not one.KEYWORD_ONLY]
    return {*given, *(f"{place}:{one.name}" for place, one in enumerate(by_position, 1))}


def config():
    """Give the actions to which config.toml can assign keys."""
    return {"keys": set(ACTIONS)}


def json_keys(lmhead, folder):
    """Run each command with --json, and give the keys that it prints, nested ones as `a.b`."""
    a, whole = write_tiny_model(folder / "a"), write_tiny_causal(folder / "whole", tiny_parrot())
    head = tiny_head(tiny_tokenizer())
    b = write_tiny_model(folder / "b", head + tiny_head(tiny_tokenizer(), 1) / 10)
    short = write_tiny_model(folder / "short", head[: id_of(UNTRAINED[0])])
    text, ids = folder / "text.txt", folder / "ids.txt"
    text.write_text(f" the cat and the dog{UNTRAINED[0]}" * 40)
    ids.write_text("id\n5\n")
    for model in (a, whole):
        lmhead("flag", model, id_of(" cat"), 5)
    plain = ("analyze", "topics", "vectors", "tokens", "scripts", "suggestions")
    runs = {
        **{name: [a] for name in (*plain, "queue", "sign")},
        "check": [a, "--fail-flagged"],
        "diagnose": [short],
        "token": [a, 5],
        "import": [a, ids],
        "compare": [a, b],
        "scan": [a, text],
        "verify": [whole, "--top", 3],
        "explain": [whole, " the cat", "--by", "vector"],
        "logits": [whole, text, "--contexts", 8, "--context-length", 16],
        "repair": [whole, "--flagged"],
        "prune": [whole, "--fraction", 0.05, "--flagged"],
        "cache": [],
    }
    printed = {name: lmhead(name, *arguments, "--json").out for name, arguments in runs.items()}
    printed["export"] = lmhead("export", a, "--format", "json").out
    return {name: set(_paths(json.loads(out))) for name, out in printed.items()}


def _paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            yield from _paths(item, f"{prefix}{key}.")
