"""A program that follows a release's manual still finds every name that the manual showed."""

import tomllib
from pathlib import Path

import pytest

from tests.released import surface

SHOWN = tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))


def lost(section, present):
    """List the names that the manual showed and that are gone, each after its subject."""
    gone = [subject for subject in SHOWN[section] if subject not in present]
    return gone + [
        f"{subject} {name}"
        for subject, names in SHOWN[section].items()
        for name in names.split()
        if name not in present.get(subject, ())
    ]


@pytest.mark.parametrize("section", ["commands", "python", "config"])
def test_no_documented_name_is_lost(section):
    assert lost(section, getattr(surface, section)()) == []


def test_no_documented_json_key_is_lost(lmhead, tmp_path):
    assert lost("json", surface.json_keys(lmhead, tmp_path)) == []
