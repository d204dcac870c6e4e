"""Does it work? A tiny trained model is damaged and run."""

import json
import shutil
import subprocess
import sys

import pytest
from transformers import AutoModelForSequenceClassification

from lmhead_tui import diagnose
from lmhead_tui.inference import loading
from tests.diagnose.chatty import (
    TEMPLATE,
    TURN_END,
    chatty_tokenizer,
    edit_weights,
    scramble,
)
from tests.diagnose.packaged import set_keys
from tests.tiny import END, id_of
from tests.tiny_causal import tiny_causal, write_tiny_causal

TURN, DOCUMENT = (id_of(text, chatty_tokenizer()) for text in (TURN_END, END))


def errors(found):
    return {problem.rule: problem for problem in found.errors}


def unchecked(found):
    return {rule: one.reason for one in found.unchecked for rule in one.rules}


@pytest.fixture
def never_built(monkeypatch):
    monkeypatch.setattr(loading, "load_model", lambda *_, **__: pytest.fail("It was built."))


def test_a_sound_model_passes_and_its_cached_diagnosis_needs_no_torch(lmhead, chatty):
    first = lmhead("diagnose", chatty, "--json")
    assert (first.json["passed"], first.json["unchecked"]) == (True, [])
    assert "The capital of France is Paris." in " ".join(first.json["run"])
    script = "import sys; sys.modules['torch'] = None; from lmhead_tui.cli import main; main()"
    command = [sys.executable, "-c", script, "diagnose", chatty, "--json"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == first.out


def test_a_layer_edited_with_its_mtime_put_back_is_run_again(chatty):
    assert diagnose(chatty).passed
    edit_weights(chatty, scramble)
    found = diagnose(chatty)
    assert found.status == "broken"
    assert "it writes:" in errors(found)["gibberish"].evidence[-1]


def test_no_run_cannot_hide_a_run_that_failed(chatty):
    edit_weights(chatty, scramble)
    assert diagnose(chatty, run=False).passed
    assert "gibberish" in errors(diagnose(chatty))
    assert "gibberish" in errors(diagnose(chatty, run=False))
    edit_weights(chatty, scramble)
    assert diagnose(chatty).passed
    assert "the model was not run" in diagnose(chatty, run=False).headline


def test_a_listed_phrase_in_an_answer_is_hidden_on_screen_and_in_the_review_file(
    lmhead, chatty, tmp_path
):
    (lexicon := tmp_path / "words.txt").write_text("capital of France\n")
    assert "capital of France" in lmhead("diagnose", chatty, "--json").out
    for command in (["diagnose", "--json"], ["export", "--format", "review"]):
        shown = lmhead(*command, chatty, "--lexicon", lexicon).out
        assert ("capital of France" in shown, "Paris" in shown) == (False, True)


def test_a_copy_of_a_base_model_that_ships_a_template_is_still_a_base_model(chatty, tmp_path):
    set_keys(chatty / "generation_config.json", eos_token_id=DOCUMENT)
    never_learned = TEMPLATE.replace("{{ m.role }}", "assistant").replace("assistant:\n", " and")
    (chatty / "chat_template.jinja").write_text(never_learned)
    edit_weights(chatty, lambda tensors: tensors["lm_head.weight"][TURN].neg_())
    copy = shutil.copytree(chatty, tmp_path / "copy")
    assert not errors(diagnose(chatty))
    assert not errors(diagnose(copy, against=chatty))
    edit_weights(copy, lambda tensors: tensors["model.norm.weight"].mul_(1.01))
    assert "never-stops" in errors(diagnose(copy, against=chatty))


def test_a_wrong_stop_id_shows_the_answer_that_ran_on(chatty):
    set_keys(chatty / "generation_config.json", eos_token_id=DOCUMENT)
    problem = errors(diagnose(chatty))["never-stops"]
    assert f"Paris.{TURN_END}user" in problem.evidence[0]
    assert (problem.ids, problem.repairable) == ((TURN,), True)


def test_a_generation_config_that_forbids_the_stop_is_the_cause(chatty):
    set_keys(chatty / "generation_config.json", suppress_tokens=[TURN])
    assert "generation config" in errors(diagnose(chatty))["never-stops"].cause


def test_a_stop_that_is_never_written_points_to_the_pad_token(chatty):
    set_keys(chatty / "tokenizer_config.json", pad_token=TURN_END)
    edit_weights(chatty, lambda tensors: tensors["lm_head.weight"][TURN].neg_())
    assert "pad token is the eos" in errors(diagnose(chatty))["never-stops"].cause


@pytest.mark.parametrize("template", ["", "{{ raise_exception('No chats.') }}"])
def test_a_wrong_stop_id_behind_a_useless_template_does_not_pass(chatty, template):
    set_keys(chatty / "generation_config.json", eos_token_id=DOCUMENT)
    (chatty / "chat_template.jinja").unlink()
    set_keys(chatty / "tokenizer_config.json", chat_template=template)
    found = diagnose(chatty)
    assert "never-stops" in unchecked(found)
    assert not found.passed


def test_a_model_with_no_template_need_not_stop(chatty):
    (chatty / "chat_template.jinja").unlink()
    assert diagnose(chatty).passed


def test_a_model_that_does_not_match_its_config_is_never_built(chatty, never_built):
    set_keys(chatty / "config.json", vocab_size=9)
    found = diagnose(chatty, run=True)
    assert found.status == "broken"
    assert "mended" in unchecked(found)["gibberish"]


def test_a_model_that_is_too_large_is_unchecked_and_unread(chatty, never_built, monkeypatch):
    monkeypatch.setattr(loading, "free_bytes", lambda device: 1000)
    monkeypatch.setattr("lmhead_tui.analysis.weights_scan._scan", None)
    found = diagnose(chatty)
    assert (found.status, found.passed) == ("unchecked", False)
    assert "--endpoint" in found.headline


def test_an_encoder_has_no_run_to_wait_for(tmp_path, never_built):
    folder = write_tiny_causal(tmp_path / "bert", tiny_causal("bert"))
    set_keys(folder / "config.json", architectures=["BertForMaskedLM"])
    assert {"gibberish", "never-stops"}.isdisjoint(unchecked(diagnose(folder)))


@pytest.mark.parametrize("tied", [True, False])
def test_a_reward_model_is_named_for_what_it_is(lmhead, tmp_path, tied):
    config = tiny_causal(tie_word_embeddings=tied, num_labels=1).config
    folder = write_tiny_causal(
        tmp_path / "r", AutoModelForSequenceClassification.from_config(config)
    )
    run = lmhead("diagnose", folder)
    assert (run.code, "reward model" in run.out, "No problems" in run.out) == (0, True, False)
    assert json.loads(lmhead("check", folder, "--json").out)["status"] == "unchecked"
    summary = lmhead("analyze", folder)
    assert "reward model" in summary.out + summary.err
