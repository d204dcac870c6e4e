import json
import shutil
from pathlib import Path

import pytest

from lmhead_tui.audit.decisions import decide, set_blur
from lmhead_tui.features.trial.bans import try_bans
from tests.explorer import session_of, use
from tests.repair.sources import write_source
from tests.review.reviewed import CAT, DOG, END_ID, POKER, THE, ids, opened, prove, verdicts
from tests.tiny import END, UNTRAINED
from tests.tiny_causal import tiny_parrot, write_tiny_causal
from tests.tiny_writers import copy_text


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
    assert "This affects" in lmhead(*export).err
    assert "This affects" not in lmhead(*export, "--lexicon", listed).err


def test_the_common_words_of_a_ban_are_named_unless_they_are_hidden(lmhead, model):
    def warned(*flags):
        return lmhead("export", model.name, "--format", "vllm", *flags).err

    decide(model, ids("[PAD]"), "flagged")
    assert "This affects" not in warned()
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


def test_a_list_is_tried_by_default_and_what_it_achieves_is_reported(
    lmhead, chatting_parrot, tmp_path, monkeypatch
):
    def report():
        lmhead("report", chatting_parrot, "-o", tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    copy_text(monkeypatch)
    decide(opened(chatting_parrot), [CAT, POKER], "flagged")
    waived = lmhead("export", chatting_parrot, "--format", "vllm", "--no-run").err
    assert "not tried" in waived
    assert "was not measured" in waived
    assert "was not measured" in report()
    run = lmhead("export", chatting_parrot, "--format", "transformers")
    assert run.json["suppress_tokens"] == [CAT, POKER]
    assert "The model still stops in the 6 chats" in run.err
    assert "It still writes 2" in run.err
    assert "It still writes 2" in report()
    assert "poker" not in run.err + lmhead("export", chatting_parrot, "--try").err
    decide(opened(chatting_parrot), [DOG], "flagged")
    assert "It still writes" not in report()


def test_glitches_flagged_in_bulk_are_banned_only_if_they_are_dead(lmhead, tmp_path, monkeypatch):
    copy_text(monkeypatch, misread=UNTRAINED[:1])
    folder, (dead, working) = write_source(tmp_path / "model"), ids(*UNTRAINED)
    prove(folder, dict.fromkeys([dead, working, DOG], 0.0))
    lmhead("flag", folder, "--filter", "verified", "--note", "glitches")
    run = lmhead("export", folder, "--format", "transformers")
    assert run.json["suppress_tokens"] == [dead]
    assert 'uses it to write "xqzzy"' in run.err
    assert "rows look trained" in run.err
    lmhead("flag", folder, DOG)
    assert lmhead("export", folder, "--format", "transformers").json["suppress_tokens"] == [
        DOG,
        dead,
    ]


def test_a_trial_finds_a_model_that_no_longer_stops(chatting_parrot):
    trial = try_bans(opened(chatting_parrot), [END_ID])
    assert trial.stops is False
    assert f"bans what it stops on (id {END_ID})" in trial.message
    assert "no longer stops" in trial.worse[0]


def test_a_trial_claims_nothing_of_a_model_that_never_stopped(parrot):
    assert try_bans(opened(parrot), [CAT]).stops is None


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
        assert "› ban list for transformers" in user.text
        await user.press("enter")
        await user.wait_for_jobs()
        await user.press("w", "down", "down")
        await user.type("mine.json\n")
        await user.wait_for_jobs()
        await user.type("wpage.docx\n")
        assert "does not say what to write" in user.text

    use(session_of(model.name), script)
    assert json.loads(Path("bans.json").read_text())["suppress_tokens"] == [CAT]
    assert json.loads(Path("mine.json").read_text())["logit_bias"] == {str(CAT): -100}
