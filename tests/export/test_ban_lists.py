import json
import shutil
from pathlib import Path

import pytest

from lmhead_tui.audit.decisions import decide, set_blur
from lmhead_tui.features.ban_trial.run import try_bans
from tests.explorer import session_of, use
from tests.review.reviewed import CAT, DOG, END_ID, POKER, THE, ids, opened, verdicts
from tests.tiny import END
from tests.tiny_causal import tiny_parrot, write_tiny_causal


@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_the_models_own_list_is_kept_and_not_imported(
    lmhead, tiny_model, other_machine, tmp_path, file
):
    folder, path = shutil.copytree(tiny_model, tmp_path / "m"), tmp_path / "bans.transformers.json"
    (folder / file).write_text(json.dumps({"suppress_tokens": [1, 2, DOG]}))
    decide(opened(folder), [CAT, DOG], "flagged")
    assert "Wrote 2 tokens" in lmhead("export", folder, "-o", path).err
    assert json.loads(path.read_text())["suppress_tokens"] == [1, 2, CAT, DOG]
    (folder / file).write_text(json.dumps({"suppress_tokens": [1, 2, 3]}))
    assert lmhead("export", folder, "--format", "transformers").json["suppress_tokens"][2] == 3
    other_machine()
    path.with_name("bare.json").write_text(json.dumps({"suppress_tokens": [1, 2, CAT]}))
    for listed in (path.with_name("bare.json"), path):
        assert "Left out 2 ids from the model's own" in lmhead("import", folder, listed).out
    assert verdicts(folder) == {CAT: "flagged", DOG: "flagged"}


def test_an_advert_is_no_common_word(lmhead, model, tmp_path):
    decide(model, [POKER], "flagged")
    (listed := tmp_path / "mine.csv").write_text("term,category,tier\npoker,gambling,advert\n")
    export = ("export", model.name, "--format", "vllm")
    assert "common word" in lmhead(*export).err
    assert "common word" not in lmhead(*export, "--lexicon", listed).err


def test_the_common_words_of_a_ban_are_named_unless_they_are_hidden(lmhead, model):
    def warned(*flags):
        return lmhead("export", model.name, "--format", "vllm", *flags).err

    decide(model, ids("[PAD]"), "flagged")
    assert "common word" not in warned()
    decide(model, [THE, POKER], "flagged")
    assert "pieces: the, " in warned()
    assert "they" in warned()
    assert "poker" not in warned()
    set_blur(model, [THE], "other")
    assert "they" not in warned()
    assert "they" in warned("--reveal")


@pytest.fixture(scope="module")
def chatting_parrot(tmp_path_factory):
    """It repeats the last token of its prompt, so it stops at once."""
    folder = write_tiny_causal(tmp_path_factory.mktemp("models") / "parrot", tiny_parrot())
    (folder / "chat_template.jinja").write_text(f"{{{{ messages[0].content }}}}{END}")
    return folder


def test_a_trial_shows_the_ban_and_that_the_model_stops(lmhead, chatting_parrot):
    decide(opened(chatting_parrot), [CAT, POKER], "flagged")
    run = lmhead("export", chatting_parrot, "--try")
    assert run.json["suppress_tokens"] == [CAT, POKER]
    assert "The model still stops on the 3 prompts" in run.err
    assert run.err.count("6 on the list") == run.err.count("on the list") == 2
    assert "poker" not in run.err


def test_a_trial_finds_a_model_that_no_longer_stops(chatting_parrot):
    trial = try_bans(opened(chatting_parrot), [END_ID])
    assert trial.stops is False
    assert f"bans what it stops on (id {END_ID})" in trial.message


def test_a_trial_claims_nothing_of_a_model_that_never_stopped(tmp_path):
    assert try_bans(opened(write_tiny_causal(tmp_path / "m", tiny_parrot())), [CAT]).stops is None


def test_an_encoder_is_not_tried_and_nothing_is_written(lmhead, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "encoder")
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    run = lmhead("export", folder, "--try")
    assert (run.code, run.out, "is an encoder" in run.err) == (2, "", True)


def test_the_explorer_shows_what_it_will_write(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decide(model, [CAT], "flagged")

    async def script(user):
        await user.type("wbans.json")
        assert "‹ ban list for transformers ›" in user.text
        await user.press("enter", "w", "tab", "right", "right", "shift+tab")
        await user.type("mine.json\nwpage.docx\n")
        assert "does not say what to write" in user.text

    use(session_of(model.name), script)
    assert json.loads(Path("bans.json").read_text())["suppress_tokens"] == [CAT]
    assert json.loads(Path("mine.json").read_text())["logit_bias"] == {str(CAT): -100}
