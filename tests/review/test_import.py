import csv
import json
from dataclasses import replace

import pytest

from lmhead_tui.audit.decisions import decide, note_vector, set_blur
from lmhead_tui.export.flags import FORMATS, export_flags, write_export
from lmhead_tui.features.importing import import_listing
from lmhead_tui.review.listing import ListedToken, Listing
from lmhead_tui.review.store import Change
from tests.review.reviewed import CAT, DOG, GOAT, POKER, THE, ids, opened, verdicts
from tests.tiny import AWKWARD

NOTE = '=1+1, "so"; a | b\tc\nnot poker'
EARLIER = "2020-01-01T00:00:00+00:00"


@pytest.fixture
def flagged(model):
    """Awkward text, a hidden token, a lone byte, a space, a number and a padding row."""
    byte = model.vocabulary.ids_by_bytes[b"\xc0"]
    chosen = sorted([*ids(*AWKWARD, " ", "\n", "10", '"'), POKER, *byte, model.rows - 1])
    decide(model, chosen, "flagged", category="odd", note=NOTE, root_cause="B")
    return chosen


def exported(model, name, folder):
    path = folder / f"export{FORMATS[name].suffix}"
    write_export(export_flags(model, name), path)
    return path


def written(folder, text, name="list.txt"):
    (folder / name).write_text(text)
    return folder / name


def backdate(model):
    old = {key: replace(one, decided_at=EARLIER) for key, one in model.review.decisions.items()}
    model.review.apply(Change(old))


@pytest.mark.parametrize("name", FORMATS)
def test_every_export_comes_back(lmhead, model, flagged, other_machine, tmp_path, name):
    path, before = exported(model, name, tmp_path), dict(model.review.decisions)
    result = lmhead("import", model.name, path, "--json").json
    assert (result["imported"], result["unchanged"]) == (0, len(flagged))
    assert opened(model.name).review.decisions == before
    other_machine()
    assert lmhead("import", model.name, path, "--json").json["imported"] == len(flagged)
    assert verdicts(model.name) == dict.fromkeys(flagged, "flagged")
    if name in ("json", "jsonl", "review"):
        blurred = {k: replace(d, note=model.prose(NOTE, False, k)) for k, d in before.items()}
        assert opened(model.name).review.decisions == blurred


def test_an_export_edited_and_saved_by_a_spreadsheet(lmhead, model, flagged, tmp_path, monkeypatch):
    backdate(model)
    path = exported(model, "csv", tmp_path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row |= {"text": "#NAME?", "bulk": "TRUE", "wps": "1,5E+01", "revision": "6,07E+32"}
    rows[0] |= {"verdict": "Dismissed", "note": ""}
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted(rows[0]), delimiter=";")
        file.write("Flagged tokens;;\r\n;;\r\n")
        writer.writeheader()
        writer.writerows([*reversed(rows), {}, {"id": CAT}])
    monkeypatch.setenv("LMHEAD_REVIEWER", "bo")
    assert (
        lmhead("import", model.name, path, "--dry-run", "--json").json["conflicts"] == flagged[:1]
    )
    assert lmhead("import", model.name, path, "--overwrite", "--json").json["imported"] == 2
    decisions = opened(model.name).review.decisions
    edited = decisions[flagged[0]]
    assert (edited.verdict, edited.note, edited.reviewer) == ("dismissed", None, "bo")
    assert edited.decided_at > EARLIER
    assert decisions[CAT].verdict == "flagged"
    assert decisions[flagged[1]] == model.review.decisions[flagged[1]]


def test_tokens_are_found_however_they_are_written(lmhead, model, tmp_path):
    path = written(tmp_path, ' cat\n·dog\nĠgoat\n"▁the"\nthe \n\\n\n\\xc0\n[PAD]\n')
    assert lmhead("import", model.name, path, "--dismiss", "--category", "Spam").code == 0
    byte = model.vocabulary.ids_by_bytes[b"\xc0"]
    chosen = [CAT, DOG, GOAT, THE, *ids("the", "\n", "[PAD]"), *byte]
    assert verdicts(model.name) == dict.fromkeys(chosen, "dismissed")
    assert {(d.category, d.bulk) for d in opened(model.name).review.decisions.values()} == {
        ("spam", True)
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CAT}\n99999\n", "line 2: id 99999 is past"),
        (" cat\n okapi\n dog\n emu\n", "line 2, line 4: the vocabulary has no such token"),
        (f"id,text\n{CAT},cat\n{DOG},poker\n", "line 3: its text is not that of token"),
        (f"id,verdict\n{CAT},flag\n{CAT},dismiss\n", "line 3: it gives the token of line 2"),
    ],
)
def test_a_bad_row_imports_nothing(lmhead, model, tmp_path, text, message):
    run = lmhead("import", model.name, written(tmp_path, text))
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert "poker" not in run.err
    assert not model.review.path.exists()


def test_an_id_changed_under_its_hash_is_refused(lmhead, model, tmp_path):
    decide(model, [CAT], "flagged")
    path = exported(model, "csv", tmp_path)
    path.write_text(path.read_text().replace(f"\n{CAT},", f"\n{DOG},"))
    assert "line 2: its hash is not" in lmhead("import", model.name, path).err


def test_unknown_tokens_can_be_skipped_and_a_dry_run_changes_nothing(lmhead, model, tmp_path):
    command = "import", model.name, written(tmp_path, " cat\n okapi\n"), "--skip-unmatched"
    assert "Would import 1 decision" in lmhead(*command, "--dry-run").out
    assert verdicts(model.name) == {}
    result = lmhead(*command, "--json").json
    assert result["unmatched"] == [{"place": "line 2", "id": None, "verdict": "flagged"}]
    assert verdicts(model.name) == {CAT: "flagged"}


def test_the_output_of_tokens_can_be_imported(lmhead, model, tmp_path):
    listed = lmhead("tokens", model.name, "--sensitive", "--json").json
    assert lmhead("import", model.name, written(tmp_path, json.dumps(listed))).code == 0
    decisions = opened(model.name).review.decisions
    assert {key: one.hidden for key, one in decisions.items()} == {t["id"]: True for t in listed}


def test_a_newer_decision_stays_unless_overwritten(lmhead, model, tmp_path):
    decide(model, [CAT, DOG], "flagged")
    backdate(model)
    path = exported(model, "review", tmp_path)
    decide(model, [CAT], "dismissed")
    assert lmhead("import", model.name, path, "--json").json["kept"] == [CAT]
    assert verdicts(model.name)[CAT] == "dismissed"
    assert lmhead("import", model.name, path, "--overwrite", "--json").json["imported"] == 1
    assert verdicts(model.name)[CAT] == "flagged"


def test_a_list_keeps_earlier_notes_and_is_one_step_of_undo(model):
    decide(model, [CAT], "dismissed", note="mine", root_cause="A")
    before = model.review.decisions
    import_listing(model, Listing("list", [ListedToken("1", CAT, note=""), ListedToken("2", DOG)]))
    cat = model.review.decisions[CAT]
    assert (cat.verdict, cat.note, cat.root_cause) == ("flagged", "mine", "A")
    model.review.undo()
    assert model.review.decisions == before


def test_vector_notes_go_only_to_the_same_head(lmhead, model, tuned_model, other_machine, tmp_path):
    note_vector(model, 2, "not poker")
    set_blur(model, [CAT], "other")
    path = exported(model, "review", tmp_path)
    assert lmhead("import", model.name, path, "--json").json["vector_notes"] == 0
    other_machine()
    for folder, notes in ((model.name, 1), (tuned_model, 0)):
        result = lmhead("import", folder, path, "--json").json
        assert (result["vector_notes"], result["blurs"]) == (notes, 1)
        assert opened(folder).token(CAT).text is None


@pytest.mark.parametrize("name", FORMATS)
def test_ids_are_never_taken_across_vocabularies(lmhead, model, foreign_model, tmp_path, name):
    decide(model, [CAT, GOAT, POKER], "flagged")
    run = lmhead("import", foreign_model, exported(model, name, tmp_path))
    other = opened(foreign_model)
    texts = {other.vocabulary.text_of(key) for key in other.review.decisions}
    if FORMATS[name].bans:
        assert (run.code, texts) == (2, set())
        assert "another vocabulary" in run.err
    else:
        assert texts == {" cat", " poker"}
        assert "1 token, 1 of them flagged, did not match" in run.out
