import copy
import itertools
import json

import pytest
import torch

from tests.checkpoint.conftest import fake_hub
from tests.diagnose.draft import Draft
from tests.tiny import byte_level_tokenizer

__all__ = ["fake_hub"]

WIDTH = 192
SENSITIVE = " casino"


def trained_rows(tokenizer, seed):
    """A mean, a few leading directions, families of four like rows, and unused rows that huddle."""
    torch.manual_seed(seed)
    count, mean = tokenizer.get_vocab_size(), 0.05 * torch.randn(WIDTH)
    families = 0.08 * torch.randn(count // 4 + 1, WIDTH).repeat_interleave(4, 0)[:count]
    leading = 0.02 * torch.randn(count, 8) @ torch.randn(8, WIDTH)
    rows = mean + leading + families + 0.04 * torch.randn(count, WIDTH)
    unused = [tokenizer.token_to_id(one) for one in "ÀÁõö÷øùúûüýþÿ"]
    rows[unused] = 2 * mean + 0.03 * torch.randn(WIDTH) + 0.001 * torch.randn(len(unused), WIDTH)
    return rows


@pytest.fixture(scope="session")
def bases():
    latin = [" " + "".join(three) for three in itertools.product("abdeimnos", repeat=3)]
    greek = ["".join(two) for two in itertools.product("αβγδε", repeat=2)]
    tokenizer = byte_level_tokenizer([*latin, *greek, SENSITIVE])
    held = json.loads(tokenizer.to_str())
    return {
        "tied": Draft(trained_rows(tokenizer, 0), None, held),
        "untied": Draft(trained_rows(tokenizer, 1), trained_rows(tokenizer, 2), held),
    }


@pytest.fixture
def draft(bases):
    """A sound chat model to edit and save."""
    made = copy.deepcopy(bases["tied"])
    made.make_chat()
    return made
