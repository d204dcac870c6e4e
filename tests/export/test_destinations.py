import shutil
from dataclasses import replace

import pytest

from lmhead_tui.audit.decisions import decide
from lmhead_tui.audit.standing import decide_standing
from lmhead_tui.review.store import Change
from tests.review.reviewed import CAT, DOG


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["review.json", "flags.csv", "bans.vllm.json"])
def test_a_file_with_other_decisions_is_kept(lmhead, model, other_machine, out, name):
    decide(model, [CAT], "flagged")
    lmhead("export", model.name, "-o", path := out / name)
    before = path.read_bytes()
    other_machine()
    run = lmhead("export", model.name, "-o", path)
    (kept,) = {*out.iterdir()} - {path}
    assert (run.code, f"kept as {kept}" in run.err, kept.read_bytes()) == (0, True, before)
    path.write_bytes(before)
    lmhead("export", model.name, "-o", path)
    assert len([*out.iterdir()]) == 3
    assert lmhead("import", model.name, kept, "--json").json["imported"] == 1


def test_a_standing_decision_or_an_unreadable_review_is_kept(lmhead, model, other_machine, out):
    decide_standing(model, "han", "dismissed", "fine")
    lmhead("export", model.name, "-o", path := out / "review.json")
    other_machine()
    assert "kept as" in lmhead("export", model.name, "-o", path).err
    assert "was a whole review" in lmhead("export", model.name, "-o", path, "--format", "csv").err
    path.write_text("<<<<<<< ours\n")
    assert "could not be read" in lmhead("export", model.name, "-o", path).err


@pytest.mark.parametrize("name", ["review.json", "flags.csv", "bans.vllm.json"])
def test_a_file_that_is_only_out_of_date_is_replaced(lmhead, model, out, name):
    decide(model, [CAT], "flagged")
    model.review.apply(
        Change({CAT: replace(model.decisions[CAT], decided_at="2020-01-01T00:00:00+00:00")})
    )
    lmhead("export", model.name, "-o", path := out / name)
    decide(model, [CAT], "dismissed")
    decide(model, [DOG], "flagged")
    lmhead("export", model.name, "-o", path)
    assert [*out.iterdir()] == [path]


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "model.safetensors", "generation_config.json", "link"]
)
def test_a_models_own_files_are_refused(lmhead, tiny_model, tmp_path, name):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "link").symlink_to(folder / "config.json")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for command in (["export", "--format", "json"], ["report"]):
        run = lmhead(*command, tiny_model, "-o", folder / name)
        assert (run.code, "a model's own files" in run.err) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert lmhead("export", tiny_model, "-o", folder / "review.json").code == 0


def test_the_review_database_is_refused(lmhead, model):
    decide(model, [CAT], "flagged")
    assert lmhead("export", model.name, "--format", "review", "-o", model.review.path).code == 2


def test_a_table_that_is_named_like_a_ban_list_says_so(lmhead, model, out):
    assert "give --format transformers" in lmhead("export", model.name, "-o", out / "bans.json").err
    assert "--format" not in lmhead("export", model.name, "-o", out / "urban.json").err
