"""There is one status, a run travels with the review, and a signature covers every file."""

import json
import shutil

import pytest
from huggingface_hub import constants

from lmhead_tui import open_audit
from lmhead_tui.inference import loading
from lmhead_tui.signoff.status import current_status
from tests.checkpoint.conftest import fake_hub
from tests.diagnose.chatty import edit_weights, scramble
from tests.diagnose.packaged import set_keys
from tests.review.reviewed import CAT, opened
from tests.tiny import tiny_head, tiny_tokenizer, write_tiny_model

__all__ = ["fake_hub"]


@pytest.fixture
def status(lmhead):
    """Gives a command's status and its exit code."""

    def run(*arguments):
        done = lmhead(*arguments, "--json")
        assert done.code != 2, done.err
        return json.loads(done.out)["status"], done.code

    return run


@pytest.fixture
def settle(lmhead):
    return lambda name: lmhead("dismiss", name, "--filter", "finding", "--note", "Fine.")


@pytest.fixture
def small_machine(monkeypatch, other_machine, tmp_path):
    def move():
        other_machine()
        monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "small-cache"))
        monkeypatch.setattr(loading, "free_bytes", lambda device: 1000)

    return move


def test_every_front_gives_the_same_status(lmhead, chatty, status, settle, tmp_path):
    def everywhere():
        codes = [status(command, chatty) for command in ("diagnose", "check", "analyze")]
        shown = current_status(opened(chatty))
        lmhead("report", chatty, "-o", tmp_path / "report.html")
        assert shown.headline[:20] in (tmp_path / "report.html").read_text()
        (only,) = {shown.status, open_audit(chatty).diagnose().status, *(one for one, _ in codes)}
        return only, codes[0][1], codes[1][1]

    assert status("analyze", chatty) == ("unchecked", 0)
    lmhead("blur", chatty, CAT, "--category", "other")
    assert everywhere() == ("review", 0, 1)
    lmhead("flag", chatty, CAT)
    settle(chatty)
    assert everywhere() == ("ready", 0, 0)
    assert "ban list or a repair must be used" in current_status(opened(chatty)).headline
    edit_weights(chatty, scramble)
    assert everywhere() == ("broken", 1, 1)


def test_a_config_that_is_edited_while_the_model_is_open_is_noticed(lmhead, chatty):
    lmhead("diagnose", chatty)
    model = opened(chatty)
    assert current_status(model).passed
    set_keys(chatty / "generation_config.json", eos_token_id=0)
    assert current_status(model).status == "unchecked"


def test_each_waiver_passes_the_gate_and_is_named(lmhead, chatty, status, settle, small_machine):
    small_machine()
    settle(chatty)
    assert [status(name, chatty) for name in ("diagnose", "check")] == [
        ("unchecked", 0),
        ("unchecked", 1),
    ]
    assert "Ready, but the model was not run" in lmhead("check", chatty, "--no-run").out
    assert lmhead("accept", chatty, "gibberish", "--reason", "Tried by hand.").code == 0
    run = lmhead("check", chatty, "--ignore", "never-stops")
    assert (run.code, "never-stops, gibberish were not checked" in run.out) == (0, True)
    edit_weights(chatty, scramble)
    assert status("check", chatty, "--ignore", "never-stops") == ("unchecked", 1)


def test_a_run_travels_for_the_same_files_only(
    lmhead, chatty, status, settle, small_machine, tmp_path
):
    settle(chatty)
    lmhead("diagnose", chatty)
    lmhead("export", chatty, "-o", review := tmp_path / "review.json")
    small_machine()
    moved = shutil.copytree(chatty, tmp_path / "moved")
    assert status("check", moved, "--review", review) == ("ready", 0)
    edit_weights(moved, scramble)
    assert status("check", moved, "--review", review) == ("unchecked", 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: edit_weights(folder, scramble),
        lambda folder: (folder / "chat_template.jinja").unlink(),
        lambda folder: set_keys(folder / "tokenizer.json", normalizer={"type": "NFKC"}),
        lambda folder: set_keys(folder / "generation_config.json", top_k=3),
    ],
)
def test_a_signature_goes_stale_with_any_file(lmhead, chatty, change):
    def signed():
        return json.loads(lmhead("check", chatty, "--no-run", "--json").out)["signed"]

    lmhead("sign", chatty, "--no-run")
    (chatty / "README.md").write_text("No loader reads this.")
    assert signed()["valid"]
    change(chatty)
    assert (signed()["valid"], signed()["files_changed"]) == (False, True)


def test_a_hub_that_is_down_leaves_the_model_unchecked(
    lmhead, chatty, status, settle, fake_hub, monkeypatch
):
    shutil.copytree(chatty, fake_hub.folder, dirs_exist_ok=True)
    settle("acme/model")
    assert status("check", "acme/model", "--run") == ("ready", 0)
    fake_hub.down = True
    assert status("check", "acme/model") == ("unchecked", 1)
    assert lmhead("sign", "acme/model", "--json").json["check_passed"] is False
    assert status("check", f"acme/model@{fake_hub.commit}") == ("ready", 0)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert status("check", "acme/model") == ("ready", 0)


def test_the_review_of_an_unrelated_model_is_refused(lmhead, model, tuned_model, tmp_path):
    def code(name, *flags):
        return lmhead("check", name, "--no-run", "--review", review, *flags).code

    other = write_tiny_model(tmp_path / "other", tiny_head(tiny_tokenizer(), seed=1))
    lmhead("dismiss", model.name, "--filter", "likely", "--note", "Fine.")
    lmhead("export", model.name, "-o", review := tmp_path / "review.json")
    assert (code(tuned_model), code(other)) == (0, 2)
    assert code(other, "--against", model.name) != 2
    lmhead("import", other, review)
    assert code(other) == 0


def test_the_base_keeps_its_own_tokenizer(lmhead, chatty, chatty_model, tmp_path):
    other = shutil.copytree(chatty, tmp_path / "other")
    set_keys(other / "tokenizer.json", normalizer={"type": "Lowercase"})
    for command in ("diagnose", "check"):
        flags = "--tokenizer", other, "--against", chatty_model, "--no-run", "--json"
        problems = json.loads(lmhead(command, chatty, *flags).out)["problems"]
        assert "tokenizer-changed" in [one["rule"] for one in problems]


def test_a_base_without_a_tokenizer_takes_the_given_one(lmhead, chatty, chatty_model):
    for path in chatty.glob("tokenizer*"):
        path.unlink()
    assert lmhead("queue", chatty_model, "--tokenizer", chatty_model, "--against", chatty).code == 0


def test_drift_is_measured_again_after_an_edit_that_keeps_the_mtime(lmhead, chatty, chatty_model):
    def is_within():
        flags = "--against", chatty_model, "--max-drift", 0.001, "--no-run", "--json"
        return json.loads(lmhead("check", chatty, *flags).out)["drift"]["passed"]

    assert is_within()
    edit_weights(chatty, scramble)
    assert not is_within()


def test_analyze_gives_the_status_of_a_head_that_it_cannot_analyse(lmhead, chatty):
    edit_weights(chatty, lambda tensors: [one.fill_(float("nan")) for one in tensors.values()])
    run = lmhead("analyze", chatty, "--json")
    assert (json.loads(run.out)["status"], run.code) == ("broken", 2)
    assert "Broken: NaN" in lmhead("analyze", chatty).out


def test_the_next_command_reads_the_model_in_the_same_way(lmhead, chatty, chatty_model):
    printed = lmhead("analyze", chatty, "--tokenizer", chatty_model, "--fold-norm").out
    assert f"lmhead diagnose {chatty} --tokenizer {chatty_model} --fold-norm\n" in printed


def test_huge_rows_give_no_warning_from_numpy(lmhead, chatty, recwarn):
    edit_weights(chatty, lambda tensors: tensors["model.embed_tokens.weight"].mul_(1e30))
    assert lmhead("diagnose", chatty, "--no-run").code != 2
    assert not [one for one in recwarn if one.category is RuntimeWarning]
