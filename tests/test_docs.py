"""The reference pages name all that there is, and their links lead somewhere."""

import re
from pathlib import Path

import typer

import lmhead_tui
from lmhead_tui.cli.app import app
from lmhead_tui.cli.entry import load_commands
from lmhead_tui.tui.keymap import ACTIONS

ROOT = Path(__file__).parents[1]


def missing_from(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", text)]


def test_every_command_and_flag_is_documented():
    load_commands()
    commands = typer.main.get_command(app).commands
    flags = {param.opts[0] for command in commands.values() for param in command.params}
    assert missing_from("commands.md", [*commands, *(f for f in flags if f[0] == "-")]) == []


def test_every_action_and_public_name_is_documented():
    assert missing_from("keys.md", ACTIONS) == []
    methods = [name for name in vars(lmhead_tui.Audit) if name[0] != "_"]
    functions = [name for name in lmhead_tui.__all__ if name.islower()]
    assert missing_from("python-api.md", [*functions, *methods]) == []


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
