"""Whole tiny models to damage, and a way to ask single rules about them."""

import json
from contextlib import contextmanager, suppress

from safetensors.torch import load_file, save_file

from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.checkpoint.source import LocalSource
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence, NotApplicableError
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.quoting import spelled
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.features.repair.file_edits import apply_file_edits
from lmhead_tui.progress import silent


def case_of(folder, base=None):
    earlier = base and Evidence(find_origin(str(base), OpenOptions()), None, silent)
    return Case(find_origin(str(folder), OpenOptions()), None, silent, earlier)


def found_by(rule, folder, base=None):
    problems = []
    with suppress(NotApplicableError):
        problems.extend(RULES[rule].check(case_of(folder, base)))
    return problems


def only(rule, folder, base=None, severity="error"):
    """The rule's one problem, and all that it says."""
    (problem,) = found_by(rule, folder, base)
    assert problem.severity == severity
    text = "\n".join([problem.message, *problem.evidence, problem.cause, problem.remedy])
    return problem, spelled(text, lambda token_id, text: False)


def mended(problem, folder):
    """A copy of the folder with the problem's fix. The folder itself must stay as it was."""
    before = {file: file.read_bytes() for file in folder.iterdir()}
    (target := folder.with_name("mended")).mkdir()
    apply_file_edits(LocalSource(folder), [FileEdits.of(problem)], target, silent)
    assert before == {file: file.read_bytes() for file in folder.iterdir()}
    return target


@contextmanager
def editing(path):
    yield (settings := json.loads(path.read_text()) if path.exists() else {})
    path.write_text(json.dumps(settings))


def set_keys(path, **keys):
    with editing(path) as settings:
        settings |= keys


def change_tensors(folder, change):
    """`change` is given all the tensors of a model in one file, and returns the new ones."""
    path = folder / "model.safetensors"
    save_file({k: one.clone() for k, one in change(load_file(path)).items()}, path)
