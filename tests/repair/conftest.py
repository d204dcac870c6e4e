import json

import pytest

from tests.repair.sources import write_source
from tests.review.reviewed import other_machine, prove
from tests.tiny import UNTRAINED, id_of

__all__ = ["other_machine"]


@pytest.fixture
def source(tmp_path):
    """A model whose two glitches have been verified."""
    folder = write_source(tmp_path / "source")
    prove(folder, dict.fromkeys(map(id_of, UNTRAINED), 0.0))
    return folder


@pytest.fixture
def repair(lmhead):
    """`lmhead repair` without a run, for the tests of what it plans and writes."""
    return lambda *arguments: lmhead("repair", *arguments, "--no-run")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "repaired"


@pytest.fixture
def problems(lmhead):
    """The ids of each rule that `lmhead diagnose` reports."""

    def diagnose(folder, *options):
        run = lmhead("diagnose", folder, "--json", "--no-run", *options)
        assert run.code in (0, 1), run.err
        return {one["rule"]: one["ids"] for one in json.loads(run.out)["problems"]}

    return diagnose
