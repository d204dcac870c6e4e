"""What users install runs outside the checkout, with its stylesheet, lists, templates and text."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ALONE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
USE = """
import asyncio, sys, lmhead_tui
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.tui.app import Explorer
from lmhead_tui.tui.screens.picker.screen import PickerScreen

async def open_screen():
    async with Explorer(lambda: PickerScreen(OpenOptions())).run_test() as pilot:
        assert any("explorer.tcss" in str(key) for key in pilot.app.stylesheet.source)

assert lmhead_tui.__file__.startswith(sys.argv[2])
audit = lmhead_tui.open_audit(sys.argv[1])
assert audit.tokens(sensitive=True)
assert audit.prune(0.05).cost.text_bytes > 10_000
audit.report("report.html")
asyncio.run(open_screen())
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "lmhead_tui", folder / "lmhead_tui")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    unconfigured = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        run("git", *step, cwd=folder, env=unconfigured)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs(repository, tiny_model, tmp_path, way):
    source, site = f"git+{repository.as_uri()}", tmp_path / "site"
    if way == "wheel":
        run(*PIP, "wheel", *ALONE, "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    run(*PIP, "install", *ALONE, "--no-compile", "--target", site, source)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(site / "bin" / "lmhead", "--version", **outside).startswith("lmhead ")
    run(sys.executable, "-c", USE, tiny_model, site, **outside)
    assert (site / "lmhead_tui" / "py.typed").exists()
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")


def test_every_library_that_the_source_imports_is_a_dependency_of_a_plain_install():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {canonicalize_name(Requirement(one).name) for one in listed}
    sources = (path.read_text("utf-8") for path in ROOT.glob("lmhead_tui/**/*.py"))
    imported = {
        name.partition(".")[0]
        for node in (node for text in sources for node in ast.walk(ast.parse(text)))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
    }
    owners = packages_distributions()
    missing = {
        name
        for name in imported - sys.stdlib_module_names - {"lmhead_tui"}
        if declared.isdisjoint(map(canonicalize_name, owners[name]))
    }
    assert missing == {"pandas"}  # Only `to_pandas` needs it, and says so.
