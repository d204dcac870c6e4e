"""Every later version must open these files. Add a folder for a new format, and never edit one."""

import shutil
from dataclasses import astuple
from pathlib import Path

import pytest

from lmhead_tui.folders import data_folder
from tests.review.reviewed import opened, verdicts

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
TIME = "2026-01-31T09:30:00+00:00"
DECISIONS = {
    124: (b"\xc0", "flagged", "glitch", None, None, True, False, "zoë", TIME),
    258: (b" cat", "flagged", "pets", '=a, "b";\nçà', "A", False, False, "ada", TIME),
    261: (b" dog", "dismissed", None, "fine", "D", False, False, "ada", TIME),
    266: (b" poker", "flagged", "gambling", None, "C", True, True, "zoë", TIME),
}


def assert_whole(review):
    assert {key: astuple(one)[:9] for key, one in review.decisions.items()} == DECISIONS
    assert {key: astuple(one) for key, one in review.blurs.items()} == {
        261: (b" dog", "other"),
        270: (b" casino", None),
    }
    assert astuple(review.vector_notes[1]) == ("animals", "ada", TIME)


def test_the_database_is_found_by_its_head_and_can_be_added_to(lmhead):
    shutil.copytree(V1 / "reviews", data_folder() / "reviews")
    assert_whole(opened(V1 / "model").review)
    assert lmhead("dismiss", V1 / "model", 5).code == 0
    assert verdicts(V1 / "model").keys() == {5, *DECISIONS}


def test_the_review_file_passes_the_gate_and_restores_the_review(lmhead):
    path = V1 / "export.review.json"
    assert lmhead("check", V1 / "model", "--review", path, "--category", "gambling").code == 0
    assert lmhead("import", V1 / "model", path).code == 0
    assert_whole(opened(V1 / "model").review)


@pytest.mark.parametrize(
    "suffix", ["csv", "json", "jsonl", "md", "transformers.json", "llama.cpp.json", "vllm.json"]
)
def test_each_export_is_imported(lmhead, suffix):
    assert lmhead("import", V1 / "model", V1 / f"export.{suffix}").code == 0
    assert verdicts(V1 / "model") == dict.fromkeys([124, 258, 266], "flagged")
    if suffix in ("csv", "json", "jsonl"):
        assert astuple(opened(V1 / "model").review.decisions[258])[:9] == DECISIONS[258]
