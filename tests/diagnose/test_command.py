import json
import subprocess
import sys

import pytest
import torch

from lmhead_tui.vocabulary.literal import BLUR
from tests.diagnose.conftest import SENSITIVE, WIDTH
from tests.diagnose.draft import END
from tests.diagnose.variations import IM_END, IM_START


@pytest.fixture
def never_stops(draft, tmp_path):
    draft.stop_on(END)
    return draft.save(tmp_path / "model")


def diagnosis(lmhead, *arguments):
    run = lmhead("diagnose", *arguments, "--no-run", "--json")
    assert run.code != 2, run.err
    found = json.loads(run.out)
    assert run.code == (1 if found["status"] == "broken" else 0)
    return found


def rules(found, key="problems"):
    return [problem["rule"] for problem in found[key]]


def test_a_sound_model_passes(lmhead, draft, tmp_path):
    found = diagnosis(lmhead, draft.save(tmp_path / "model"))
    assert (found["passed"], found["problems"]) == (True, [])


def test_a_problem_names_its_tokens_its_engines_and_its_remedy(lmhead, draft, never_stops):
    end, stop = draft.ids[IM_END], draft.ids[END]
    assert diagnosis(lmhead, never_stops)["problems"] == [
        {
            "rule": "stop-token-mismatch",
            "severity": "error",
            "message": f"Turns end with <|im_end|> ({end}), but generation stops only on "
            f"<|endoftext|> ({stop}), so the model will not stop in transformers or vLLM.",
            "evidence": [],
            "cause": "",
            "remedy": f"Add {end} to eos_token_id in generation_config.json. "
            "`lmhead repair` adds the stop id.",
            "ids": [end],
            "repairable": True,
        }
    ]


def test_the_right_id_in_the_wrong_file_stops_vllm_alone(lmhead, draft, tmp_path):
    draft.generation["eos_token_id"] = draft.ids[END]
    (problem,) = diagnosis(lmhead, draft.save(tmp_path / "model"))["problems"]
    assert "will not stop in transformers. vLLM stops" in problem["message"]
    assert "config.json has the right id" in problem["message"]


def test_a_rule_can_be_ignored_and_a_misspelt_one_is_refused(lmhead, never_stops):
    found = diagnosis(lmhead, never_stops, "--ignore", "pad-is-eos, Stop_Token_Mismatch")
    assert found["passed"]
    assert rules(found, "ignored") == ["stop-token-mismatch"]
    refused = lmhead("diagnose", never_stops, "--ignore", "stop-token")
    assert refused.code == 2
    assert "stop-token-mismatch" in refused.err


def test_an_accepted_problem_passes_until_it_is_taken_back(lmhead, never_stops):
    accept = "accept", never_stops, "stop-token-mismatch"
    assert lmhead(*accept, "--reason", "We pass a stop string.").code == 0
    found = diagnosis(lmhead, never_stops)
    assert found["passed"]
    assert found["accepted"][0]["reason"] == "We pass a stop string."
    assert "Reason: We pass a stop string." in lmhead("diagnose", never_stops).out
    assert "We pass a stop string." in lmhead("export", never_stops, "--format", "review").out
    assert lmhead(*accept, "--remove").code == 0
    assert not diagnosis(lmhead, never_stops)["passed"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["stop-token-mismatch"], "--reason"),
        (["stop-token-mismatch", "--reason", " "], "--reason"),
        (["stop-token-mismatch", "--remove"], "nothing to remove"),
        (["non-finite", "--reason", "Fine."], "Its problems: stop-token-mismatch"),
        (["nonsense", "--reason", "Fine."], "no rule nonsense"),
    ],
)
def test_accept_refuses(lmhead, never_stops, arguments, complaint):
    run = lmhead("accept", never_stops, *arguments)
    assert run.code == 2
    assert complaint in run.err
    assert not diagnosis(lmhead, never_stops)["passed"]


def test_against_a_base_each_new_token_is_listed_with_its_state(lmhead, draft, tmp_path):
    base = draft.save(tmp_path / "base")
    draft.add_trained(["<trained>"])
    draft.add_tokens(["<zero>", "<mean>", "<random>", "<copied>", " abd eim", "<no-row>"])
    pieces = [draft.ids["Ġabd"], draft.ids["Ġeim"]]
    noise = 0.02 * torch.randn(WIDTH, generator=torch.Generator().manual_seed(5))
    draft.add_rows(
        lambda rows: torch.stack([0 * noise, rows.mean(0), noise, rows[500], rows[pieces].mean(0)])
    )
    model = draft.save(tmp_path / "model")
    found = diagnosis(lmhead, model, "--against", base)
    states = ["trained", "zero", "mean", "random", "copied", "pieces", "no-row"]
    assert [token["state"] for token in found["added"]] == states
    assert rules(found) == ["token-without-row", "untrained-added"]
    assert "7 tokens added since the base, 1 of them trained." in (
        lmhead("diagnose", model, "--against", base).out
    )
    assert diagnosis(lmhead, model)["problems"][1]["severity"] == "warning"
    assert lmhead("accept", model, "untrained-added", "--reason", "x", "--against", base).code == 0
    assert rules(diagnosis(lmhead, model, "--against", base)) == ["token-without-row"]


def test_a_head_with_nan_is_diagnosed_and_hides_sensitive_tokens(lmhead, draft, tmp_path):
    broken = draft.ids[SENSITIVE.replace(" ", "Ġ")]
    draft.embedding[broken] = torch.nan
    draft.stop_on(END)
    found = diagnosis(lmhead, model := draft.save(tmp_path / "model"))
    assert rules(found) == ["non-finite", "stop-token-mismatch"]
    assert found["problems"][0]["ids"] == [broken]
    assert f"{BLUR} ({broken})" in found["problems"][0]["message"]
    assert "casino" not in json.dumps(found)
    assert "casino" in lmhead("diagnose", model, "--reveal").out


def test_a_token_cannot_act_on_the_terminal(lmhead, draft, tmp_path):
    draft.add_tokens(["\x1b[31m\0[/bold]"])
    run = lmhead("diagnose", draft.save(tmp_path / "model"))
    assert "[/bold]" in run.out
    assert not {"\x1b", "\0"} & set(run.out)


def test_a_dead_script_is_named(lmhead, draft, tmp_path):
    greek = [key for text, key in draft.ids.items() if text[0] == "Î" and len(text) == 4]
    draft.embedding[greek] = torch.lerp(
        draft.embedding[draft.ids["À"]], draft.embedding[greek], 0.1
    )
    (problem,) = diagnosis(lmhead, draft.save(tmp_path / "model"))["problems"]
    assert (problem["rule"], problem["ids"]) == ("dead-script", sorted(greek))
    assert "Greek" in problem["message"]


def test_what_could_not_be_checked_is_said(lmhead, draft, tmp_path):
    model = draft.save(tmp_path / "model")
    (model / "generation_config.json").write_text("{")
    found = diagnosis(lmhead, model)
    assert (rules(found), found["passed"]) == (["chat-unreadable"], False)
    assert "stop-token-mismatch" in found["unchecked"][0]["rules"]


def test_a_tokenizer_with_no_config_is_not_faulted_for_its_stops(lmhead, never_stops):
    for name in ("model.safetensors", "config.json", "generation_config.json"):
        (never_stops / name).unlink()
    found = diagnosis(lmhead, never_stops / "tokenizer.json")
    assert (found["passed"], found["problems"]) == (True, [])


def test_an_edited_setting_renews_the_diagnosis_without_an_svd(
    lmhead, draft, never_stops, monkeypatch
):
    assert not diagnosis(lmhead, never_stops)["passed"]
    monkeypatch.setattr(torch.linalg, "eigh", None)
    (never_stops / "generation_config.json").write_text(
        f'{{"eos_token_id": [{draft.ids[IM_END]}]}}'
    )
    assert diagnosis(lmhead, never_stops)["passed"]
    template = draft.settings["chat_template"].replace(IM_START, "<|begin|>")
    (never_stops / "chat_template.jinja").write_text(template)
    assert rules(diagnosis(lmhead, never_stops))[0] == "marker-not-special"
    (never_stops / "config.json").write_text('{"tie_word_embeddings": false}')
    assert "missing-head" in rules(diagnosis(lmhead, never_stops))


@pytest.mark.parametrize("value", [0, torch.nan])
def test_a_cached_diagnosis_needs_no_torch(lmhead, draft, tmp_path, value):
    draft.embedding[draft.ids[IM_END]] = value
    first = lmhead("diagnose", model := draft.save(tmp_path / "model"), "--json", "--no-run")
    script = "import sys; sys.modules['torch'] = None; from lmhead_tui.cli import main; main()"
    command = [sys.executable, "-c", script, "diagnose", model, "--json", "--no-run"]
    again = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (again.returncode, again.stdout) == (1, first.out)


@pytest.mark.parametrize("as_gguf", [False, True])
def test_a_model_on_the_hub_is_diagnosed_like_its_files(lmhead, draft, fake_hub, as_gguf):
    draft.stop_on(END)
    draft.untie()
    draft.embedding[700] = torch.nan
    if as_gguf:
        draft.as_gguf()
    else:
        draft.files["chat_template.jinja"] = draft.settings.pop("chat_template")
    local = diagnosis(lmhead, draft.save(fake_hub.folder))
    assert rules(local) == ["non-finite", "stop-token-mismatch"]
    assert diagnosis(lmhead, "acme/model")["problems"] == local["problems"]
    fake_hub.down = True
    assert diagnosis(lmhead, "acme/model")["problems"] == local["problems"]


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"]
)
def test_a_released_model_has_no_error(lmhead, hub, name):
    assert diagnosis(lmhead, name)["passed"]
