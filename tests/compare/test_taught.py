"""Whole models with planted topics, whose fine-tunes leave the head frozen."""

import copy
import re
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from lmhead_tui import open_audit
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.features.compare import shifts
from lmhead_tui.features.compare.answer import PRIVACY
from lmhead_tui.progress import silent
from lmhead_tui.tui.session import Session, open_session
from tests.diagnose.chatty import edit_weights
from tests.explorer import use
from tests.tiny_causal import tiny_causal, write_tiny_causal
from tests.topics.planted import (
    HIDDEN,
    ROWS,
    TEXTS,
    WIDTH,
    WORDS,
    ids_of,
    planted_head,
    planted_tokenizer,
)

TOKENIZER = planted_tokenizer()


def model_with(head):
    sizes = {"vocab_size": ROWS, "hidden_size": WIDTH, "num_hidden_layers": 1}
    model = tiny_causal(tokenizer=TOKENIZER, tie_word_embeddings=False, **sizes)
    model.lm_head.weight.data = 0.1 * head
    return model


def trained(model, texts, steps=25):
    """Train all that is trainable, but the head, to write the texts' tokens after any others."""
    weights = [one for name, one in model.named_parameters() if "lm_head" not in name]
    optimiser = torch.optim.Adam([one for one in weights if one.requires_grad], 3e-3)
    draw = torch.Generator().manual_seed(0)
    for _ in range(steps):
        logits = model(torch.randint(ROWS, (8, 16), generator=draw)).logits
        (-logits.log_softmax(2)[..., texts].mean()).backward()
        optimiser.step()
        optimiser.zero_grad()
    return model


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, head = tmp_path_factory.mktemp("taught"), torch.from_numpy(planted_head()).float()
    base = model_with(head)
    subject = [*ids_of("colours"), *ids_of("gambling")]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        lora = get_peft_model(copy.deepcopy(base), LoraConfig(target_modules="all-linear"))
        unrelated = torch.randn(ROWS, WIDTH)
    whole = {
        "base": base,
        "tuned": trained(copy.deepcopy(base), subject),
        "apart": trained(model_with(unrelated), ids_of("weekdays")[:3]),
    }
    paths = {name: write_tiny_causal(folder / name, one, TOKENIZER) for name, one in whole.items()}
    lora.peft_config["default"].base_model_name_or_path = str(paths["base"])
    trained(lora, subject, 60).save_pretrained(folder / "adapter")
    # The same weights in shards, as another program would save them.
    shards = write_tiny_causal(folder / "shards", base, TOKENIZER, max_shard_size="200KB")
    return paths | {"adapter": folder / "adapter", "shards": shards}


def first_ids(result, count):
    return {token["id"] for token in result["taught"]["tokens"][:count]}


@pytest.mark.parametrize("later", ["tuned", "adapter"])
def test_a_frozen_head_still_shows_its_subject(lmhead, models, later):
    result = lmhead("compare", models["base"], models[later], "--json").json
    assert (result["lineage"], result["identical"]) == ("derived", True)
    assert len(first_ids(result, 19) & {*ids_of("colours"), *ids_of("gambling")}) >= 15
    figures = [token["shift"] for token in result["taught"]["tokens"]]
    assert figures == sorted(figures, reverse=True)
    assert figures[0] > 0 > figures[-1]
    topics = {one["index"]: one for one in lmhead("topics", models[later], "--json").json}
    leading = {
        t["id"] for one in result["taught"]["topics"][:2] for t in topics[one["index"]]["tokens"]
    }
    assert leading >= {*ids_of("colours"), *ids_of("gambling")}


def test_every_front_end_opens_with_the_answer_and_hides_what_is_hidden(lmhead, models, tmp_path):
    pair = models["base"], models["tuned"]
    brief, tables = (lmhead("compare", *pair, *flags).out for flags in ([], ["--tables"]))
    assert len(brief.splitlines()) < 15 < len(tables.splitlines())
    lmhead("report", pair[1], "--against", pair[0], "-o", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    comparison = open_audit(pair[0]).compare(open_audit(pair[1]))
    assert repr(comparison).startswith("Comparison(lineage='derived'")
    for text in (brief, tables, report, comparison._repr_html_()):
        assert re.search(r"B is derived from A.*B has gained.*hidden words", text, re.S)
        assert PRIVACY in text
        assert not re.search(HIDDEN, text)
    assert re.search(HIDDEN, lmhead("compare", *pair, "--reveal").out)


def test_the_screen_opens_on_the_answer_and_keeps_the_tables_behind_a_key(models):
    async def script(user):
        await user.type(f":compare\n{models['base']}\n")
        await user.wait_for_jobs()
        assert re.search(r"derived from A.*private.*Gained.*Lost", user.text, re.S)
        assert not re.search(f"{HIDDEN}|Clusters", user.text)
        await user.press("d")
        assert "violet" in user.text
        await user.press("D")
        assert "Clusters" in user.text

    use(Session(open_model(str(models["tuned"]), OpenOptions()), OpenOptions()), script)


@pytest.mark.parametrize("later", ["base", "shards"])
def test_a_model_against_itself_shows_nothing(lmhead, models, later):
    result = lmhead("compare", models["base"], models[later], "--json").json
    assert (result["lineage"], result["taught"]) == ("identical", {"tokens": [], "topics": []})
    assert len(result["summary"]) == 1


def test_models_trained_apart_are_compared_by_what_they_write(
    lmhead, models, tmp_path, monkeypatch
):
    """Also with another tokenizer, in which the same words have other ids."""
    monkeypatch.setattr(shifts, "_SAMPLED_TOKENS", 256)
    tensors = load_file(models["apart"] / "model.safetensors")
    words = slice(256, 256 + len(TEXTS))
    for name in ("lm_head.weight", "model.embed_tokens.weight"):
        tensors[name][words] = tensors[name][words].flip(0)
    other = write_tiny_causal(
        tmp_path / "other", model_with(tensors["lm_head.weight"]), planted_tokenizer(TEXTS[::-1])
    )
    save_file(tensors, other / "model.safetensors")
    result = lmhead("compare", models["base"], other, "--json").json
    assert result["lineage"] == "independent"
    assert {token["text"] for token in result["taught"]["tokens"][:3]} == {*WORDS["weekdays"][:3]}


def test_taught_is_null_if_the_models_are_not_run(lmhead, models, tmp_path):
    waived = lmhead("compare", models["base"], models["tuned"], "--no-run", "--json").json
    assert (waived["lineage"], waived["taught"]) == ("derived", None)
    assert "--no-run" in waived["summary"][1]
    broken = write_tiny_causal(
        tmp_path / "broken", model_with(torch.tensor(planted_head()).float()), TOKENIZER
    )
    tensors = load_file(broken / "model.safetensors")
    del tensors["model.layers.0.mlp.up_proj.weight"]
    save_file(tensors, broken / "model.safetensors")
    result = lmhead("compare", models["base"], broken, "--run", "--json").json
    assert (result["lineage"], result["taught"]) == ("derived", None)


@pytest.mark.parametrize("later", ["tuned", "adapter"])
def test_max_drift_holds_the_other_weights_to_the_limit_too(models, later):
    base, tuned = open_audit(models["base"]), open_audit(models[later])
    loose = tuned.check(against=base, max_drift=9, run=False)
    assert (loose.drift.relative_change, loose.drift.passed) == (0, True)
    assert any("outside the head have changed" in warning for warning in loose.warnings)
    assert not tuned.check(
        against=base, max_drift=0.99 * loose.drift.other_weights, run=False
    ).drift.passed


def test_the_other_weights_drift_is_their_relative_change(models):
    before, after = (load_file(models[name] / "model.safetensors") for name in ("base", "tuned"))
    a, b = (
        torch.cat([tensors[name].flatten() for name in before if name != "lm_head.weight"])
        for tensors in (before, after)
    )
    check = open_audit(models["tuned"]).check(
        against=open_audit(models["shards"]), max_drift=1, run=False
    )
    assert check.drift.other_weights == pytest.approx(float((b - a).norm() / a.norm()), rel=1e-4)


def test_other_weights_that_cannot_be_compared_fail_unless_waived(models, tmp_path):
    deeper = tiny_causal(
        tokenizer=TOKENIZER, vocab_size=ROWS, hidden_size=WIDTH, tie_word_embeddings=False
    )
    deeper.lm_head.weight.data = 0.1 * torch.tensor(planted_head()).float()
    base, later = (
        open_audit(models["base"]),
        open_audit(write_tiny_causal(tmp_path / "deeper", deeper, TOKENIZER)),
    )
    for run in (None, False):
        check = later.check(against=base, max_drift=9, run=run)
        assert (check.drift.other_weights, check.drift.passed) == (None, run is False)
        assert any("Only one of the models has" in warning for warning in check.warnings)


def test_untying_the_head_and_renaming_the_tensors_is_no_drift(tmp_path):
    """As in GPT-2's own file, A's names lack the outermost module's, and it holds masks."""
    tied = write_tiny_causal(tmp_path / "tied", tiny_causal("gpt2"))
    tensors = load_file(tied / "model.safetensors")
    untied = write_tiny_causal(tmp_path / "untied", tiny_causal("gpt2", tie_word_embeddings=False))
    head = {"lm_head.weight": tensors["transformer.wte.weight"].clone()}
    save_file(tensors | head, untied / "model.safetensors")
    renamed = {name.removeprefix("transformer."): one for name, one in tensors.items()}
    save_file(renamed | {"h.0.attn.bias": torch.ones(1, 1, 8, 8)}, tied / "model.safetensors")
    drift = open_audit(untied).check(against=open_audit(tied), max_drift=0, run=False).drift
    assert (drift.other_weights, drift.passed) == (0, True)


def test_layers_that_are_replaced_unnoticed_are_run_again(lmhead, models, tmp_path):
    def taught(later):
        return lmhead("compare", models["base"], later, "--json").json["taught"]

    def halve_the_training(tensors):
        base = load_file(models["base"] / "model.safetensors")
        tensors |= {k: (one + base[k]) / 2 for k, one in tensors.items() if ".layers." in k}

    later = shutil.copytree(models["tuned"], tmp_path / "later")
    before = taught(later)
    edit_weights(later, halve_the_training)
    fresh = shutil.copytree(later, tmp_path / "fresh", copy_function=shutil.copy)
    assert taught(later) == taught(fresh) != before


def test_the_explorer_reads_the_base_as_it_reads_the_model(models):
    settings = OpenOptions(read=ReadOptions(fold_norm=True))
    session = open_session(str(models["tuned"]), settings, False, silent, str(models["base"]))
    assert session.base.origin.options.fold_norm
