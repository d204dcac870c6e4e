import json
import shutil
import subprocess
import sys

import pytest

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.verify.ability import can_verify
from tests.tiny import write_tiny_model
from tests.tiny_causal import tiny_parrot, write_tiny_causal


def offered(path):
    return can_verify(open_model(str(path), OpenOptions()))


def test_a_cached_causal_model_can_be_verified_and_torch_stays_out(parrot):
    assert offered(parrot)
    script = (
        "import sys\n"
        "from lmhead_tui.audit.opening import OpenOptions, open_model\n"
        "from lmhead_tui.features.verify.ability import can_verify\n"
        "assert can_verify(open_model(sys.argv[1], OpenOptions()))\n"
        "assert not {'torch', 'transformers'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script, parrot], check=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"architectures": ["BertForMaskedLM"]},
        {"architectures": ["T5ForConditionalGeneration"], "is_encoder_decoder": True},
        {"use_bidirectional_attention": True},
        {"model_type": None},
    ],
)
def test_only_a_causal_model_can(parrot, tmp_path, settings):
    config = shutil.copytree(parrot, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    assert not offered(config.parent)


def test_a_head_or_a_tokenizer_alone_cannot(parrot, tmp_path):
    folder = write_tiny_model(tmp_path / "head")
    shutil.copy(parrot / "config.json", folder)
    assert not offered(folder)
    assert not offered(folder / "tokenizer.json")


def test_a_model_that_lacks_a_shard_cannot(tmp_path):
    folder = write_tiny_causal(tmp_path / "model", tiny_parrot(), max_shard_size="20KB")
    assert offered(folder)
    index = json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"]
    (folder / index["model.layers.0.mlp.up_proj.weight"]).unlink()
    assert not offered(folder)
