"""Is it all there, and does it load? transformers' own loading is the truth for each answer."""

import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM

from lmhead_tui.features.diagnose.behaviour.result import Behaviour, Reading
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.rules.table import RULES
from tests.diagnose.packaged import change_tensors, editing, found_by, mended, only, set_keys
from tests.tiny import id_of, tiny_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

INCOMPLETE, MISMATCH = "weights-incomplete", "weights-mismatch"
INDEX, UP = "model.safetensors.index.json", "model.layers.1.mlp.up_proj.weight"
EXPERTS = {"num_key_value_heads": 4, "num_local_experts": 2}


@pytest.fixture
def folder(tmp_path):
    return write_tiny_causal(tmp_path / "model")


@pytest.fixture
def sharded(tmp_path):
    return write_tiny_causal(tmp_path / "model", max_shard_size="40KB")


def loads_whole(folder):
    try:
        report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)[1]
    except Exception:  # noqa: BLE001
        return False
    return not any(report.values())


def unlist(shard):
    with editing(shard.with_name(INDEX)) as index:
        index["weight_map"] = {k: v for k, v in index["weight_map"].items() if v != shard.name}


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda shard: shard.unlink(), "is missing"),
        (lambda shard: shard.write_bytes(b""), "is empty"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:-9]), "is cut off"),
        (lambda shard: shard.write_bytes(shard.read_bytes() + b"more"), "refused by safetensors"),
        (lambda shard: shard.write_text("version https://git-lfs.github.com"), "git-lfs pointer"),
        (unlist, "does not list"),
    ],
)
def test_a_damaged_shard_is_named(sharded, damage, said):
    assert not found_by(INCOMPLETE, sharded)
    damage(shard := sorted(sharded.glob("*.safetensors"))[1])
    assert not loads_whole(sharded)
    text = only(INCOMPLETE, sharded)[1]
    assert said in text
    assert shard.name in text


@pytest.mark.parametrize(
    ("pattern", "said"),
    [("config.json", "config.json is missing"), ("*.safetensors", "none of its weights")],
)
def test_a_folder_needs_its_config_and_its_weights(sharded, pattern, said):
    for file in sharded.glob(pattern):
        file.unlink()
    assert said in only(INCOMPLETE, sharded)[1]


def test_a_lost_index_is_written_again(sharded):
    (sharded / INDEX).unlink()
    assert not loads_whole(sharded)
    assert loads_whole(mended(only(INCOMPLETE, sharded)[0], sharded))


@pytest.mark.parametrize(
    ("name", "severity"),
    [("model.norm.weight", "error"), ("model.embed_tokens.weight", "error"), (UP, "warning")],
)
def test_a_tensor_of_zeros(folder, name, severity):
    change_tensors(folder, lambda tensors: tensors | {name: 0 * tensors[name]})
    assert name in only(INCOMPLETE, folder, severity=severity)[1]


def test_a_whole_layer_of_zeros_is_an_error(folder):
    change_tensors(folder, lambda held: {k: one * (".1." not in k) for k, one in held.items()})
    assert "9 tensors" in only(INCOMPLETE, folder)[1]


def test_nan_in_a_layer(folder):
    assert not found_by("non-finite", folder)
    change_tensors(folder, lambda tensors: tensors | {UP: torch.nan * tensors[UP]})
    assert f"{UP}: 1,536 values" in only("non-finite", folder)[1]


@pytest.mark.parametrize(
    ("family", "settings", "rename"),
    [
        ("llama", {}, lambda name: f"_orig_mod.{name}"),
        ("llama", {}, lambda name: f"base_model.model.{name}"),
        ("llama", {}, lambda name: name.replace("lm_head", "lm_head.0")),
        ("llama", {}, lambda name: name.replace("lm_head", "output")),
        ("llama", {}, lambda name: name.replace(".mlp", "._checkpoint_wrapped_module.mlp")),
        ("llama", {}, lambda name: name.replace("q_proj", "q_proj.base_layer")),
        ("gpt2", {}, lambda name: name.replace("transformer.", "policy.")),
        ("gpt_neox", {}, lambda name: f"module.{name}"),
        ("gpt_neox", {}, lambda name: name.replace("embed_out", "embed_out.0")),
        ("mixtral", EXPERTS, lambda name: f"policy.{name}"),
    ],
)
def test_wrapped_names_are_mended(tmp_path, family, settings, rename):
    model = tiny_causal(family, **settings)
    folder = write_tiny_causal(tmp_path / "model", model)
    assert not found_by(MISMATCH, folder)
    change_tensors(folder, lambda tensors: {rename(k): one for k, one in tensors.items()})
    assert not loads_whole(folder)
    loaded = AutoModelForCausalLM.from_pretrained(mended(only(MISMATCH, folder)[0], folder))
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"hidden_size": 64}, "is [32] and should be [64]"),
        ({"num_hidden_layers": 3}, "fills each with random numbers"),
        ({"num_hidden_layers": 1}, "has no place for 9 tensors"),
        ({"num_hidden_layers": 10**9}, "more than 10,000 layers"),
        ({"hidden_act": "none"}, "cannot build"),
        ({"model_type": "mine"}, "cannot build"),
    ],
)
def test_a_config_that_does_not_fit(folder, settings, said):
    set_keys(folder / "config.json", **settings)
    problem, text = only(MISMATCH, folder)
    assert said in text
    assert not problem.fix


def test_a_wrong_vocab_size_is_reported_once(folder):
    set_keys(folder / "config.json", vocab_size=7)
    assert "vocab_size is 7" in only("size-mismatch", folder)[1]
    assert not found_by(MISMATCH, folder)


@pytest.mark.parametrize(
    ("tensors", "said"),
    [
        ({"model.norm.weight": torch.empty(0), UP: torch.ones(7)}, "Gather a full state dict"),
        ({UP.replace("weight", "lora_A.weight"): torch.ones(2, 32)}, "Merge any adapter"),
        ({UP: torch.ones(48, 32, dtype=torch.int8)}, "names no quantisation"),
    ],
)
def test_tensors_that_do_not_fit(folder, tensors, said):
    change_tensors(folder, lambda held: held | tensors)
    assert said in only(MISMATCH, folder)[1]


def test_what_sound_releases_store_besides_is_no_problem(folder):
    names = "v_head.summary.weight", "mtp.layers.0.mlp.up_proj.weight", "model.layers.0.attn.bias"
    change_tensors(folder, lambda held: held | dict.fromkeys(names, torch.ones(2, 2)))
    assert not found_by(MISMATCH, folder)


def test_a_quantised_model_is_judged_by_its_plain_tensors(folder):
    parts = {"qweight": torch.ones(4, 48, dtype=torch.int32), "scales": torch.ones(1, 48)}
    packed = {UP.replace("weight", part): one for part, one in parts.items()}
    change_tensors(folder, lambda held: {k: one for k, one in held.items() if k != UP} | packed)
    set_keys(folder / "config.json", quantization_config={"quant_method": "gptq", "bits": 4})
    assert not found_by(MISMATCH, folder)
    set_keys(folder / "config.json", num_hidden_layers=3)
    assert "model.layers.2.input_layernorm.weight" in only(MISMATCH, folder)[1]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"transformers_version": "99.0"}, "Upgrade"),
        ({"auto_map": {"AutoConfig": "own.Config"}}, "--trust-remote-code"),
    ],
)
def test_an_architecture_that_cannot_be_built_here_is_unchecked(folder, settings, said):
    set_keys(folder / "config.json", model_type="mine", **settings)
    with pytest.raises(CannotCheckError, match=said):
        found_by(MISMATCH, folder)


@pytest.mark.parametrize(("family", "is_tied"), [("lfm2", True), ("llama", False)])
def test_transformers_says_which_families_tie_by_default(folder, family, is_tied):
    with editing(folder / "config.json") as config:
        config.clear()
        config["model_type"] = family
    assert bool(found_by("tie-mismatch", folder)) == is_tied


def reading(loss):
    return Reading(first=loss, second=0.1, guessing=10, tokens=40)


@pytest.mark.parametrize(
    ("scale", "settings", "said"),
    [(-1, {}, f"{UP} moved by 200%"), (1, {"hidden_act": "relu"}, "hidden_act is relu")],
)
def test_a_change_that_training_does_not_make_is_an_error_if_it_harms(
    folder, tmp_path, scale, settings, said
):
    base = shutil.copytree(folder, tmp_path / "base")
    change_tensors(folder, lambda tensors: tensors | {UP: scale * tensors[UP]})
    set_keys(folder / "config.json", **settings)
    problem, text = only("weights-changed", folder, base, severity="warning")
    assert said in text
    for loss, severity in ((3.02, "warning"), (3.5, "error")):
        behaviour = Behaviour(reading=reading(loss), base_reading=reading(3))
        (judged,) = RULES["weights-changed"].judge(None, behaviour, [problem])
        assert judged.severity == severity


def test_a_tuned_model_with_a_longer_context_is_no_such_change(folder, tmp_path):
    base = shutil.copytree(folder, tmp_path / "base")
    change_tensors(folder, lambda tensors: {k: 1.05 * one for k, one in tensors.items()})
    set_keys(folder / "config.json", max_position_embeddings=4096)
    assert not found_by("weights-changed", folder, base)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"do_sample": True, "temperature": 0.0}, "refuses to generate"),
        ({"do_sample": True, "temperature": 20.0}, "gives nonsense"),
        ({"repetition_penalty": 0.1}, "rewards loops"),
        ({"eos_token_id": [id_of("a", tiny_tokenizer())]}, "stops on ordinary text"),
        ({"do_sample": True, "temperature": 0.7, "top_p": 0.9, "repetition_penalty": 1.1}, None),
        ({"do_sample": False, "temperature": 0}, None),
    ],
)
def test_generation_settings(folder, settings, said):
    set_keys(folder / "generation_config.json", **settings)
    if said:
        assert said in only("generation-broken", folder)[1]
    else:
        assert not found_by("generation-broken", folder)
