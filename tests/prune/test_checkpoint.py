"""What transformers makes of a pruned checkpoint."""

import json
import math

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from lmhead_tui.checkpoint.writing import shard
from tests.prune.bpe_kinds import START, TEXT, byte_fallback, byte_level, whole_words
from tests.tiny import END, PADDING_ROWS

MODELS = {
    "tied": ("gpt2", byte_level, "merges", {}),
    "untied shards": ("llama", whole_words, "vcs", {"shard_size": "30KB"}),
    "head bias": ("phi", byte_fallback, "wps", {}),
    "embed_out": ("gpt_neox", byte_fallback, "centred-vcs", {}),
    "tied bfloat16": ("llama", byte_level, "glitch", {"tie_word_embeddings": True}),
}


def read(path):
    return json.loads(path.read_text())


def kept_ids(folder):
    old_to_new = read(folder / "token_map.json")["old_to_new"]
    kept = [old for old, new in enumerate(old_to_new) if new is not None]
    assert [old_to_new[old] for old in kept] == list(range(len(kept)))
    return torch.tensor(kept)


def load(folder):
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values())
    return model.requires_grad_(False), AutoTokenizer.from_pretrained(folder)


def check_equivalent(source, out, result, text):
    (old, old_tokenizer), (new, tokenizer), kept = load(source), load(out), kept_ids(out)
    assert new.config.vocab_size == result["new_vocab_size"] == len(kept)
    assert old.num_parameters() - new.num_parameters() == result["parameters_saved"]
    old_ids = old_tokenizer.get_vocab()
    assert all(old_ids[piece] == kept[i] for piece, i in tokenizer.get_vocab().items())
    assert kept[new.config.eos_token_id] == old.config.eos_token_id
    assert kept[new.generation_config.eos_token_id] == old.generation_config.eos_token_id
    assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)) == text
    ids = torch.tensor([tokenizer.encode(text)])
    torch.testing.assert_close(new(ids).logits, old(kept[ids]).logits[..., kept])
    assert new.generate(ids, min_new_tokens=3, max_new_tokens=3).shape[1] == ids.shape[1] + 3


@pytest.mark.parametrize("name", MODELS)
def test_a_pruned_model_loads_and_kept_tokens_keep_their_logits(name, lmhead, saved, out):
    family, tokenizer, order, settings = MODELS[name]
    source = saved(family, tokenizer(), **settings)
    if "bfloat16" in name:
        weights = load_file(source / "model.safetensors")
        save_file({k: v.bfloat16() for k, v in weights.items()}, source / "model.safetensors")
    before = {file.name: file.read_bytes() for file in source.iterdir()}

    result = lmhead("prune", source, "--fraction", 0.15, "--by", order, "-o", out, "--json").json

    assert len(result["removed"]) == math.ceil(0.15 * result["vocab_size"])
    assert [token["kind"] for token in result["removed"]].count("padding") == PADDING_ROWS
    check_equivalent(source, out, result, TEXT + " quizzical é語 🙂\x00")
    assert {file.name: file.read_bytes() for file in source.iterdir()} == before
    assert {file.name for file in out.iterdir()} == {*before, "token_map.json"}
    assert lmhead("analyze", out, "--json").json["vocab_size"] == result["new_vocab_size"]


def test_shards_are_copied_in_chunks_and_the_index_is_true(lmhead, saved, out, monkeypatch):
    monkeypatch.setattr(shard, "_CHUNK_BYTES", 1000)
    source = saved("phi", shard_size="30KB")
    result = lmhead("prune", source, "--fraction", 0.1, "--by", "wps", "-o", out, "--json").json
    index, kept = (read(f / "model.safetensors.index.json") for f in (out, source)), kept_ids(out)
    index, old_index = index
    assert index["weight_map"] == old_index["weight_map"]
    saving = old_index["metadata"]["total_size"] - index["metadata"]["total_size"]
    assert saving == result["bytes_saved"]
    for name, file in index["weight_map"].items():
        old, new = load_file(source / file)[name], load_file(out / file)[name]
        assert torch.equal(new, old[kept] if "lm_head" in name or "embed" in name else old)
        with safe_open(out / file, "pt") as opened:
            assert opened.metadata() == {"format": "pt"}


def test_a_layer_as_wide_as_the_vocabulary_is_left_whole(lmhead, saved, out):
    rows = byte_level().get_vocab_size() + PADDING_ROWS
    source = saved("gpt2", n_inner=rows, max_position_embeddings=rows)
    result = lmhead("prune", source, "--fraction", 0.1, "-o", out, "--json").json
    check_equivalent(source, out, result, TEXT)


def test_a_tied_head_stored_twice_is_cut_twice_and_counted_once(lmhead, saved, out):
    source = saved(tie_word_embeddings=True)
    weights = load_file(source / "model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].clone()
    save_file(weights, source / "model.safetensors")
    result = lmhead("prune", source, "--fraction", 0.1, "-o", out, "--json").json
    check_equivalent(source, out, result, TEXT)


def test_ids_in_configs_follow_their_tokens(lmhead, saved, amend, out):
    tokenizer = byte_level()
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("[PAD]"), pad_token="[PAD]")
    source = saved(tokenizer=tokenizer)
    old = tokenizer.get_vocab()
    gone, stop, cat, pad_row = old["Ġdogs"], old["Ġthen"], old["Ġcat"], len(old) + 2
    codec = {"vocab_size": 2048, "eos_token_id": 400}
    amend(source / "config.json", pad_token_id=pad_row, image_token_index=-200, codec=codec)
    amend(
        source / "generation_config.json",
        eos_token_id=[old[END], stop],
        suppress_tokens=[gone, old[START]],
        bad_words_ids=[[cat, gone]],
        sequence_bias=[[[gone], 2], [[old[END], cat], 500]],
        forced_decoder_ids=[[400, old[START]], [2, None]],
    )
    added = {str(old[text]): {"content": text} for text in ("<think>", "[PAD]", END)}
    amend(source / "tokenizer_config.json", added_tokens_decoder=added, vocab_file="/old/vocab")
    (source / "added_tokens.json").write_text(json.dumps({t: old[t] for t in ("<think>", END)}))
    for token_id in (gone, stop, pad_row, old["<think>"], old["[PAD]"], old[END]):
        lmhead("flag", source, token_id)  # A flag on several would skip the stop tokens.

    result = lmhead("prune", source, "--flagged", "-o", out, "--json").json

    assert {token["id"] for token in result["removed"]} == {gone, old["<think>"]}
    reasons = {stop: "config", pad_row: "config", old["[PAD]"]: "config", old[END]: "special"}
    assert {token["id"]: token["reason"] for token in result["stayed"]} == reasons
    pruned = Tokenizer.from_file(str(out / "tokenizer.json"))
    new, config = pruned.get_vocab(), read(out / "config.json")
    assert pruned.padding["pad_id"] == new["[PAD]"] == old["[PAD]"] - 2
    assert pruned.encode("a").ids == [new[START], new["a"]]
    assert (config["pad_token_id"], config["image_token_index"]) == (pad_row - 2, -200)
    assert config["codec"] == codec
    generation = read(out / "generation_config.json")
    assert generation["eos_token_id"] == [new[END], new["Ġthen"]]
    assert (generation["suppress_tokens"], generation["bad_words_ids"]) == ([new[START]], None)
    assert generation["sequence_bias"] == [[[new[END], new["Ġcat"]], 500]]
    assert generation["forced_decoder_ids"] == [[400, new[START]], [2, None]]
    assert read(out / "added_tokens.json") == {END: new[END]}
    assert "vocab_file" not in read(out / "tokenizer_config.json")
    assert AutoTokenizer.from_pretrained(out).get_vocab() == new


def test_a_token_past_the_last_row_stays_past_it(lmhead, saved, out):
    rows = byte_level().get_vocab_size() - 1
    result = lmhead("prune", saved(vocab_size=rows), "--fraction", 0.1, "-o", out, "--json").json
    pruned = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert pruned.token_to_id(START) == result["new_vocab_size"]


def test_files_that_would_go_stale_are_left_out(lmhead, saved, out):
    source = saved()
    stale = ["README.md", "merges.txt", "pytorch_model.bin", "tokenizer.model", "vocab.json"]
    for name in (*stale, "LICENSE", "chat_template.jinja"):
        (source / name).write_text(name)
    assert lmhead("prune", source, "--fraction", 0.1, "-o", out, "--json").json["left_out"] == stale
    assert not any((out / name).exists() for name in stale)
    assert (out / "LICENSE").read_text() == "LICENSE"
    assert (out / "chat_template.jinja").read_text() == "chat_template.jinja"


def test_vocab_and_merges_alone_become_a_tokenizer_json(lmhead, saved, out):
    tokenizer = Tokenizer(byte_level().model)
    tokenizer.add_special_tokens([END])
    source = saved("gpt2", tokenizer)
    tokenizer.model.save(str(source))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (source / name).unlink()
    result = lmhead("prune", source, "--fraction", 0.1, "-o", out, "--json").json
    check_equivalent(source, out, result, TEXT)


def test_bits_per_byte_are_those_of_the_written_model(lmhead, saved, out, tmp_path):
    source = saved("phi", initializer_range=0.3)
    (tmp_path / "text.txt").write_text(TEXT)
    options = ("--fraction", 0.2, "--by", "wps", "--evaluate", "-o", out, "--json")
    cost = lmhead("prune", source, tmp_path / "text.txt", *options).json["cost"]
    assert cost["evaluated_bytes"] == cost["text_bytes"] == len(TEXT.encode())
    for folder, measured in ((source, cost["before"]), (out, cost["after"])):
        model, tokenizer = load(folder)
        ids = torch.tensor([tokenizer.encode(TEXT)])
        bits = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) / math.log(2)
        assert measured["tokens"] == ids.shape[1] - 1
        assert measured["bits_per_byte"] == pytest.approx(bits / cost["text_bytes"], rel=1e-5)
    assert cost["after"]["growth"] == cost["after"]["tokens"] / cost["before"]["tokens"] - 1 > 0


def test_a_passage_longer_than_the_context_is_scored_in_windows(lmhead, saved):
    source = saved("gpt2", max_position_embeddings=64)
    options = ("--fraction", 0.1, "--evaluate", "--passages", 1, "--json")
    cost = lmhead("prune", source, *options).json["cost"]
    assert 500 <= cost["evaluated_bytes"] < cost["text_bytes"]
    # An untrained model is close to uniform, and few words are one token.
    assert 0.6 < cost["before"]["bits_per_byte"] / math.log2(byte_level().get_vocab_size()) < 1.05


def test_a_newline_id_follows_its_token_and_other_ids_stay(lmhead, saved, amend, out):
    source, old = saved(), byte_level().get_vocab()
    amend(source / "config.json", newline_id=old[END], target_layer_ids=[1], mtp_id=0)
    result = lmhead("prune", source, "--fraction", 0.1, "-o", out)
    config = read(out / "config.json")
    assert config["newline_id"] == config["eos_token_id"] < old[END]
    assert (config["target_layer_ids"], config["mtp_id"]) == ([1], 0)
    assert "get_vocab_base_pre" in result.err


def test_named_chat_templates_come_along_and_other_folders_are_named(lmhead, saved, out):
    source = saved()
    for name in ("additional_chat_templates/tool_use.jinja", "onnx/model.onnx", ".git/HEAD"):
        (source / name).parent.mkdir()
        (source / name).write_text("text")
    out.mkdir()
    result = lmhead("prune", source, "--fraction", 0.1, "-o", out, "--json").json
    assert (out / "additional_chat_templates/tool_use.jinja").read_text() == "text"
    assert result["left_out"] == ["onnx/model.onnx"]


def test_a_flag_does_not_pass_to_the_token_that_takes_its_id(lmhead, saved, out):
    source, old = saved(), byte_level().get_vocab()
    lmhead("flag", source, old["Ġdogs"], old["Ġzebra"])
    settings = read(source / "tokenizer.json")
    settings["model"]["vocab"] |= {"Ġdogs": old["Ġcats"], "Ġcats": old["Ġdogs"]}
    (source / "tokenizer.json").write_text(json.dumps(settings))
    removed = lmhead("prune", source, "--flagged", "-o", out, "--json").json["removed"]
    assert {" zebra"} <= {token["text"] for token in removed} <= {" zebra", " dogs"}
    assert Tokenizer.from_file(str(out / "tokenizer.json")).token_to_id("Ġcats") is not None
