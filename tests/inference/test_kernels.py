"""transformers fetches no code from the Hub without consent, and a packed model is sized truly."""

import pytest
import torch

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference import loading
from tests.diagnose.packaged import set_keys
from tests.tiny_causal import tiny_causal, write_tiny_causal


@pytest.fixture
def plan_for(tmp_path, monkeypatch):
    """Plan a load onto a card. It gives the config that transformers would get, and the size."""
    monkeypatch.setattr(loading, "candidate_devices", lambda device: [torch.device("cuda:0")])
    monkeypatch.setattr(loading, "_placement", lambda label, size, devices: size)
    config = write_tiny_causal(tmp_path) / "config.json"

    def plan(trusted, **settings):
        set_keys(config, **settings)
        origin = Origin(locate(str(tmp_path)), ReadOptions(trust_remote_code=trusted))
        made = loading._plan(origin, "auto", False, lambda *_: None)
        return made.config, made.placement

    return plan


def test_fp8_is_unpacked_unless_its_kernels_are_allowed(plan_for, tmp_path):
    fp8 = {"quantization_config": {"quant_method": "fp8"}, "dtype": "bfloat16"}
    config, size = plan_for(False, **fp8)
    assert config.quantization_config["dequantize"]
    assert size == 2 * tiny_causal().num_parameters()
    config, size = plan_for(True, **fp8)
    assert "dequantize" not in config.quantization_config
    assert size == (tmp_path / "model.safetensors").stat().st_size


def test_a_format_that_only_kernels_can_run_needs_consent(plan_for):
    with pytest.raises(LmheadError, match=r"eetq.*--trust-remote-code"):
        plan_for(False, quantization_config={"quant_method": "eetq"})


def test_a_config_cannot_name_an_attention_kernel(plan_for):
    config, _ = plan_for(False, attn_implementation="someone/kernel")
    assert "/" not in config._attn_implementation
