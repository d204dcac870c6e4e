"""Every later version must open these files. Add a folder for a new format, and never edit one."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

import pytest

from lmhead_tui.audit.acceptance import acceptance_of
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.importing.conflicts import list_conflicts
from lmhead_tui.features.importing.merging import with_reviews
from lmhead_tui.folders import data_folder
from lmhead_tui.review import database
from lmhead_tui.review.decision import Opinion
from lmhead_tui.review.reading import read_listing
from lmhead_tui.review.store import Change, Review
from lmhead_tui.signoff.signature import signed_state
from tests.review.reviewed import opened, verdicts

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
V2 = V1.with_name("v2")  # A review of the same model, with one of each new kind of record.
V3 = V1.with_name("v3")  # The same, imported, run and signed again.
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
    narrowed = "--category", "gambling", "--ignore", "random-head"  # Its head was drawn at random.
    assert lmhead("check", V1 / "model", "--review", path, "--no-run", *narrowed).code == 0
    assert lmhead("import", V1 / "model", path).code == 0
    assert_whole(opened(V1 / "model").review)


@pytest.mark.parametrize(
    "suffix", ["csv", "json", "jsonl", "md", "transformers.json", "llama.cpp.json", "vllm.json"]
)
@pytest.mark.parametrize("folder", [V1, V2])
def test_each_export_is_imported(lmhead, folder, suffix):
    assert lmhead("import", V1 / "model", folder / f"export.{suffix}").code == 0
    assert verdicts(V1 / "model") == dict.fromkeys([124, 258, 266], "flagged")
    if suffix in ("csv", "json", "jsonl"):
        assert astuple(opened(V1 / "model").review.decisions[258])[:9] == DECISIONS[258]


@pytest.fixture
def old_database():
    return next(shutil.copytree(V1 / "reviews", data_folder() / "reviews").glob("*.sqlite"))


def test_reading_format_1_writes_nothing(lmhead, old_database, monkeypatch):
    before, connect = old_database.read_bytes(), sqlite3.connect

    def read_only(path, **options):  # Permissions would not stop a test that runs as root.
        return connect(path if path == ":memory:" else f"file:{path}?mode=ro", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert_whole(Review(old_database))
    assert lmhead("reviews", "--json").json[0]["decisions"] == len(DECISIONS)
    assert lmhead("export", V1 / "model", "--format", "review").json["format_version"] == 3
    assert "Nothing was changed" in lmhead("dismiss", V1 / "model", 5).err
    assert [path.read_bytes() for path in old_database.parent.iterdir()] == [before]


def test_the_first_write_migrates_all_of_it_or_none(old_database, monkeypatch):
    before, watching = old_database.read_bytes(), Review(old_database)
    with monkeypatch.context() as patch:
        patch.setattr(database, "_MIGRATIONS", (database._FORMAT_1, (*database._FORMAT_2, "FAIL")))
        with pytest.raises(LmheadError):
            watching.apply(Change({124: None}))
    assert old_database.read_bytes() == before
    writer = Review(old_database)
    writer.apply(Change({124: None}))
    assert watching.refresh()
    assert 124 not in watching.decisions
    writer.undo()
    assert_whole(Review(old_database))
    with closing(sqlite3.connect(old_database)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (database.SCHEMA_VERSION,)


@pytest.mark.parametrize("source", ["database", "file"])
def test_format_2_opens_whole_and_its_signature_covers_only_the_head(lmhead, source):
    if source == "database":
        shutil.copytree(V2 / "reviews", data_folder() / "reviews")
    else:
        assert lmhead("import", V1 / "model", V2 / "export.review.json").code == 0
    model = opened(V1 / "model")
    assert_whole(model.review)
    assert model.decisions[model.rows - 1].note == "never sampled"
    assert [(one.id, one.dismissed_by) for one in list_conflicts(model)] == [(258, "zoë")]
    assert model.decisions[261].overrules == (Opinion("zoë", TIME),)
    assert acceptance_of(model, "pad-is-eos", [5, 9999]).reason == "no collator"
    assert (model.review.proven_glitches[258].probability, model.repeats[124]) == (2**-10, 0.5)
    assert not model.verified[258]  # It was not tried inside its words.
    state = signed_state(model)
    assert (state.valid, state.head_only, state.review_changed) == (False, True, False)
    assert "by ada on 2026-01-31 at 09:30:00 UTC, but that signature covers only" in state.message


@pytest.mark.parametrize("source", ["database", "file"])
def test_format_3_opens_whole_and_its_signature_and_its_run_hold(lmhead, source):
    if source == "database":
        shutil.copytree(V3 / "reviews", data_folder() / "reviews")
    else:
        assert lmhead("import", V1 / "model", V3 / "export.review.json").code == 0
    model = opened(V1 / "model")
    assert_whole(model.review)
    assert (signed_state(model).valid, len(model.review.signatures)) == (True, 2)
    assert acceptance_of(model, "gibberish", [], "unchecked").reason == "only a head"
    assert model.review.proven_glitches[261].in_words
    assert model.review.standing["gambling"].shown
    assert json.loads(model.review.runs[model.files_hash()].result)["reading"]["first"] == 2.5


def test_signing_migrates_format_2_and_keeps_the_older_signature(lmhead):
    shutil.copytree(V2 / "reviews", data_folder() / "reviews")
    assert lmhead("sign", V1 / "model", "--no-run").code == 0
    model = opened(V1 / "model")
    assert_whole(model.review)
    assert (signed_state(model).valid, model.review.signatures["ada"].files_hash) == (True, "")


@pytest.mark.parametrize("wrong", [None, [[]], {"a": 1}, "", -1, True, "\ud800"])
def test_no_wrong_value_in_a_review_file_gives_a_traceback(lmhead, tmp_path, wrong):
    whole, path = json.loads((V3 / "export.review.json").read_text()), tmp_path / "review.json"
    records = [rows[-1] for rows in whole.values() if isinstance(rows, list)]
    records += [whole, whole["decisions"][1], whole["decisions"][1]["dissent"][0]]
    model, refused = opened(V1 / "model"), 0
    for record in records:
        for key, right in record.items():
            record[key] = wrong
            path.write_text(json.dumps(whole))
            try:
                signed_state(with_reviews(model, [read_listing(path)])[0])
            except LmheadError:
                refused += 1
            record[key] = right
    assert refused >= 9  # Each list is required.
