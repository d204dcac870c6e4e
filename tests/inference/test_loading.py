import gc
import json
import weakref

import pytest
import torch
from safetensors.torch import load_file, save_file

from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference import loading
from lmhead_tui.inference.loading import check_runnable, load_model
from tests.tiny_causal import tiny_causal, write_tiny_causal

INPUTS = torch.arange(40, 60)[None]
OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def origin_of(path, **options):
    return find_origin(str(path), OpenOptions(read=ReadOptions(**options)))


def edit_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def folder(tmp_path):
    return write_tiny_causal(tmp_path / "model")


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("saving", [{}, {"max_shard_size": "30KB"}])
def test_it_gives_the_saved_models_logits_in_silence(tmp_path, capfd, family, saving):
    saved = tiny_causal(family)
    model = load_model(origin_of(write_tiny_causal(tmp_path / "model", saved, **saving)), "cpu")
    torch.testing.assert_close(model(INPUTS).logits, saved(INPUTS).logits)
    assert capfd.readouterr() == ("", "")


def test_a_cpu_runs_half_precision_weights_in_float32(tmp_path):
    folder = write_tiny_causal(tmp_path / "model", tiny_causal().bfloat16())
    assert load_model(origin_of(folder), "cpu").dtype == torch.float32


def test_an_untrained_model_is_seeded_and_is_not_the_saved_one(tmp_path):
    origin = origin_of(write_tiny_causal(tmp_path / "model", tiny_causal(seed=1)))
    one, two = (load_model(origin, "cpu", untrained=True)(INPUTS).logits for _ in range(2))
    assert torch.equal(one, two)
    assert not torch.allclose(one, load_model(origin, "cpu")(INPUTS).logits)


def test_a_missing_tensor_is_never_filled_in_at_random(folder):
    tensors = load_file(folder / "model.safetensors")
    del tensors["model.norm.weight"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(LmheadError, match=r"lacks 1 tensor .* model\.norm\.weight"):
        load_model(origin_of(folder), "cpu")


def test_a_head_alone_cannot_be_run(tiny_model):
    with pytest.raises(LmheadError, match="only its head can be read"):
        check_runnable(origin_of(tiny_model), "cpu")


def test_a_models_own_code_runs_only_when_trusted(folder, tmp_path, monkeypatch):
    modules = tmp_path / "modules"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(modules))
    monkeypatch.syspath_prepend(modules)
    (folder / "own.py").write_text(OWN_CODE)
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    edit_config(folder, model_type="own", auto_map=classes)
    with pytest.raises(LmheadError, match="give --trust-remote-code"):
        load_model(origin_of(folder), "cpu")
    assert not list(modules.rglob("own.py"))
    model = load_model(origin_of(folder, trust_remote_code=True), "cpu")
    assert type(model).__name__ == "OwnModel"


def test_a_model_too_large_for_the_memory_is_refused_from_its_config(folder):
    edit_config(folder, intermediate_size=10**11)
    with pytest.raises(LmheadError, match=r"takes about \d+\.\d GB of memory"):
        check_runnable(origin_of(folder), "cpu")


def test_a_model_is_loaded_once_and_released_with_its_origin(folder):
    origin = origin_of(folder)
    first = weakref.ref(load_model(origin, "cpu"))
    assert load_model(origin, "cpu") is first()
    second = weakref.ref(load_model(origin, "cpu", untrained=True))
    assert first() is None
    del origin
    gc.collect()
    assert second() is None


@pytest.fixture
def placement(folder, fake_cards):
    """Where the model would go, on cards with these multiples of its size free."""
    size = 4 * tiny_causal().num_parameters()

    def place(shares, device="auto", cached=(0, 0, 0)):
        fake_cards.free = [share * size for share in shares]
        fake_cards.cached = [share * size for share in cached]
        return loading._plan(origin_of(folder), device, False, lambda *told: None).placement

    return place


def test_a_model_that_fits_one_card_takes_the_emptiest(placement):
    assert placement([2, 3, 0.1]) == {"device_map": {"": "cuda:1"}}
    assert placement([2, 3], "cuda:0") == {"device_map": {"": "cuda:0"}}


def test_cuda_means_the_hosts_card_while_the_model_fits_there(placement):
    torch.cuda.set_device(1)
    assert placement([3, 2], "cuda") == {"device_map": {"": "cuda:1"}}
    assert placement([3, 0.5], "cuda") == {"device_map": {"": "cuda:0"}}


def test_a_card_too_full_to_answer_is_passed_over(placement):
    assert placement([0, 2]) == {"device_map": {"": "cuda:1"}}
    assert placement([0, 0.9, 0.9])["max_memory"].keys() == {1, 2}
    with pytest.raises(LmheadError, match=r"0\.0 GB is free on cuda:0\. Choose another --device"):
        placement([0])


def test_the_blocks_that_torch_has_cached_count_as_free(placement):
    assert placement([0.1], cached=[2]) == {"device_map": {"": "cuda:0"}}


def test_a_larger_model_is_spread_over_the_cards_by_accelerate(placement):
    from accelerate import infer_auto_device_map

    spread = placement([0.9, 0.9])
    assert spread["device_map"] == "auto"
    layout = infer_auto_device_map(tiny_causal(), spread["max_memory"], ["LlamaDecoderLayer"])
    assert set(layout.values()) == {0, 1}


@pytest.mark.parametrize(("shares", "device"), [([0.4, 0.4], "cuda"), ([0.9, 0.9], "cuda:1")])
def test_a_model_too_large_for_the_cards_is_refused(placement, shares, device):
    with pytest.raises(LmheadError, match="is free on cuda:"):
        placement(shares, device)
