import json

import pytest

from tests.prune.bpe_kinds import byte_level
from tests.tiny_causal import tiny_causal, write_tiny_causal


@pytest.fixture
def saved(tmp_path):
    """Writes a whole tiny model, and gives its folder."""

    def save(family="llama", tokenizer=None, shard_size="1GB", **settings):
        tokenizer = tokenizer or byte_level()
        model = tiny_causal(family, tokenizer, **settings)
        for name, bias in model.named_parameters():
            if name.endswith("bias"):  # They start as zeros, which any numbering fits.
                bias.data.copy_(bias.new_tensor(range(len(bias))).sin())
        folder = write_tiny_causal(tmp_path / "source", model, tokenizer, max_shard_size=shard_size)
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "TokenizersBackend"}')
        return folder

    return save


@pytest.fixture
def amend():
    """Sets keys of a JSON file."""

    def update(path, **settings):
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    return update


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pruned"
