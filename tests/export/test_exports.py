import csv
import io
import json
from pathlib import Path

import pytest
import torch

from lmhead_tui.audit import decisions
from lmhead_tui.export.flags import FORMATS
from lmhead_tui.version import __version__
from tests.review.reviewed import CAT, DOG, POKER, THE, ids, opened
from tests.tiny import AWKWARD, END
from tests.tiny_causal import tiny_parrot, write_tiny_causal

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"]


@pytest.mark.parametrize("format", FORMATS)
def test_each_names_its_source_hides_text_and_is_safe_to_print(lmhead, tiny_model, model, format):
    decisions.decide(model, [POKER, *ids(*AWKWARD)], "flagged", note="POKER \x1b[2J \u202e")
    out = lmhead("export", tiny_model, "--format", format).out
    assert all(fact in out for fact in ("tiny", model.analysis.fingerprint, __version__))
    assert "poker" not in out.lower()
    assert b" poker".hex() not in out
    assert not {"\x1b", "\u202e"} & set(out)


def test_json_has_exact_bytes_and_only_flags(lmhead, tiny_model, model):
    lone = model.vocabulary.ids_by_bytes[b"\xe2"][0]
    decisions.decide(model, [lone, POKER], "flagged", category="mine", note="why")
    decisions.decide(model, [DOG], "dismissed")
    tokens = lmhead("export", tiny_model, "--format", "json", "--reveal").json["tokens"]
    assert [(t["text"], t["bytes"], t["category"], t["note"]) for t in tokens] == [
        (r"\xe2", "e2", "mine", "why"),
        (" poker", b" poker".hex(), "mine", "why"),
    ]


@pytest.mark.parametrize("note", FORMULAS)
def test_no_cell_is_read_as_a_formula(lmhead, tiny_model, model, note):
    decisions.decide(model, ids("=SUM(A1)", "-", "+", "@"), "flagged", note=note, category=note)
    rows = list(csv.reader(io.StringIO(lmhead("export", tiny_model).out)))
    assert len(rows) == 5
    assert [cell for row in rows for cell in row if cell.strip()[:1] in {*"=+-@"}] == []


def test_a_failed_write_leaves_the_old_file(lmhead, tiny_model, tmp_path, monkeypatch):
    def full(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (folder := tmp_path / "out").mkdir()
    (folder / "flags.csv").write_text("old")
    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    run = lmhead("export", tiny_model, "-o", folder / "flags.csv")
    assert (run.code, "No space" in run.err) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_ban_lists_have_their_servers_forms_and_offer_variants(lmhead, tiny_model, model):
    decisions.decide(model, [THE], "flagged")
    run = lmhead("export", tiny_model, "--format", "llama.cpp")
    assert run.json["logit_bias"] == [[THE, False]]
    assert "2 case or space variants" in run.err
    every = lmhead("export", tiny_model, "--format", "vllm", "--variants").json["logit_bias"]
    assert every == {str(key): -100 for key in ids(" the", " The", "the")}


def test_banning_bytes_or_special_tokens_warns(lmhead, tiny_model, model):
    decisions.decide(model, ids(END, "a"), "flagged")
    warned = lmhead("export", tiny_model, "--format", "transformers").err
    assert "1 special token" in warned
    assert "1 byte token" in warned


def test_the_transformers_list_stops_generation(lmhead, tmp_path):
    network = tiny_parrot()
    folder = write_tiny_causal(tmp_path / "parrot", network)
    decisions.decide(opened(folder), [CAT], "flagged")
    ban = json.loads(lmhead("export", folder, "--format", "transformers").out)

    def generated(**options):
        return network.generate(torch.tensor([[CAT]]), max_new_tokens=5, **options)[0, 1:].tolist()

    assert generated() == [CAT] * 5
    assert CAT not in generated(**ban)


@pytest.mark.parametrize(("form", "name", "line"), [("csv", "csv", 0), ("markdown", "md", 4)])
def test_the_released_columns_keep_their_places(lmhead, tiny_model, form, name, line):
    released = Path(__file__).parents[1] / "fixtures" / "v1" / f"export.{name}"
    header = released.read_text("utf-8-sig").splitlines()[line]
    written = lmhead("export", tiny_model, "--format", form).out.removeprefix("\ufeff")
    assert written.splitlines()[line].startswith(header)
