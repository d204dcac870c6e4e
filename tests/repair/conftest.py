import json

import pytest

from tests.repair.sources import write_source


@pytest.fixture
def source(tmp_path):
    return write_source(tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "repaired"


@pytest.fixture
def problems(lmhead):
    """The ids of each rule that `lmhead diagnose` reports."""

    def diagnose(folder, *options):
        run = lmhead("diagnose", folder, "--json", *options)
        assert run.code in (0, 1), run.err
        return {one["rule"]: one["ids"] for one in json.loads(run.out)["problems"]}

    return diagnose
