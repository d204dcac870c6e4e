import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmhead_tui.errors import LmheadError
from lmhead_tui.review import database
from lmhead_tui.review.decision import Blur, Decision, VectorNote
from lmhead_tui.review.store import Change, Review

FLAG = Decision(b"\xff a", "flagged", "spam", "why\0", "C", bulk=True, hidden=True)
FINE = Decision(b"b", "dismissed")
WRITER = """
import os, sys
from pathlib import Path
from lmhead_tui.review.decision import Decision
from lmhead_tui.review.store import Change, Review
review, first = Review(Path(sys.argv[1])), int(sys.argv[2])
print(flush=True)
sys.stdin.read()
for key in range(first, 80, 2):
    review.apply(Change({key: Decision(b"x", "flagged")}))
os._exit(0)
"""
KILLED = """
import os, sys
from pathlib import Path
from lmhead_tui.review.database import Database
with Database(Path(sys.argv[1])).writing() as connection:
    connection.execute("PRAGMA cache_size = 1")
    connection.execute("DELETE FROM decisions")
    connection.execute("INSERT INTO about VALUES ('spill', zeroblob(500000))")
    os._exit(0)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "reviews" / "head.sqlite"


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_every_field_comes_back_from_disk(path):
    change = Change({1: FLAG, 2: FINE}, {3: Blur(b"c", None)}, {4: VectorNote("animals")})
    Review(path, {"model": "m"}).apply(change)
    stored = Review(path)
    assert Change(stored.decisions, stored.blurs, stored.vector_notes) == change
    assert stored.decisions[1].bulk is True
    assert stored.about == {"model": "m"}
    assert run_sql(path, "PRAGMA journal_mode") == [("delete",)]


def test_looking_writes_nothing(path):
    review = Review(path)
    review.apply(Change())
    assert (review.refresh(), review.undo(), review.redo()) == (False, None, None)
    assert not path.parent.exists()


@given(
    st.lists(
        st.sampled_from(["undo", "redo"])
        | st.dictionaries(st.integers(0, 3), st.sampled_from([FLAG, FINE, None]), min_size=1)
    )
)
def test_undo_and_redo_walk_the_history(steps):
    review, history, place = Review(None), [{}], 0
    for step in steps:
        if step == "undo":
            review.undo()
            place = max(place - 1, 0)
        elif step == "redo":
            review.redo()
            place = min(place + 1, len(history) - 1)
        else:
            review.apply(Change(step))
            history[place + 1 :] = [{k: one for k, one in (history[place] | step).items() if one}]
            place += 1
        assert review.decisions == history[place]


def test_two_explorers_see_each_other_and_undo_only_their_own(path):
    ours, theirs = Review(path), Review(path)
    ours.apply(Change({1: FLAG, 2: FLAG}))
    assert theirs.refresh()
    assert not theirs.refresh()
    theirs.apply(Change({2: FINE, 3: FINE}))
    assert ours.undo() == Change({1: None})
    assert ours.decisions == Review(path).decisions == {2: FINE, 3: FINE}
    ours.redo()
    assert Review(path).decisions == {1: FLAG, 2: FINE, 3: FINE}


def test_two_processes_creating_and_writing_at_once_lose_nothing(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, n], **pipes) for n in "01"]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(Review(path).decisions) == list(range(80))


def test_a_process_killed_in_a_write_leaves_the_review_as_it_was(path):
    Review(path).apply(Change({1: FLAG}))
    subprocess.run([sys.executable, "-c", KILLED, path], check=True)
    assert path.with_name(f"{path.name}-journal").exists()
    assert Review(path).decisions == {1: FLAG}


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_text("my notes"), "damaged"),
        (lambda path: path.write_text(""), "damaged"),
        (lambda path: path.write_text("S"), "damaged"),
        (lambda path: run_sql(path, "UPDATE decisions SET dissent = '[hush'"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"?" * 4096), "damaged"),
        (lambda path: run_sql(path, "DROP TABLE blurs"), "damaged"),
        (lambda path: run_sql(path, "UPDATE decisions SET note = x'ff' || 'hush'"), "damaged"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "not an lmhead review"),
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "newer lmhead"),
    ],
)
def test_a_damaged_or_newer_file_is_never_written_to(path, harm, message):
    opened_earlier = Review(path)
    Review(path).apply(Change({1: FLAG}))
    harm(path)
    before = path.read_bytes()
    for use in (lambda: Review(path), lambda: opened_earlier.apply(Change({2: FINE}))):
        with pytest.raises(LmheadError, match=message) as refused:
            use()
        assert str(path) in str(refused.value)
        assert "hush" not in str(refused.value)
    assert path.read_bytes() == before


def test_an_upgrade_by_another_process_stops_an_open_review(path):
    review = Review(path)
    review.apply(Change({1: FLAG}))
    run_sql(path, "PRAGMA user_version = 99")
    with pytest.raises(LmheadError, match="newer lmhead"):
        review.apply(Change({1: None}))
    assert run_sql(path, "SELECT id FROM decisions") == [(1,)]


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN"])
def test_a_write_that_fails_does_not_show_and_can_be_tried_again(path, monkeypatch, lock):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.01)
    review = Review(path)
    review.apply(Change({1: FLAG}))
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute(lock)
        other.execute("SELECT * FROM decisions").fetchall()
        with pytest.raises(LmheadError, match="Close the other program"):
            review.undo()
    assert review.decisions == {1: FLAG}
    review.undo()
    assert Review(path).decisions == {}


def test_a_review_whose_file_was_deleted_says_so(path):
    review = Review(path)
    review.apply(Change({1: FLAG}))
    path.unlink()
    with pytest.raises(LmheadError, match="moved or replaced"):
        review.apply(Change({2: FLAG}))


def test_a_folder_that_cannot_be_made_is_named(path):
    path.parent.write_text("")
    with pytest.raises(LmheadError, match="LMHEAD_DATA_DIR"):
        Review(path).apply(Change({1: FLAG}))
