import pytest
import torch

from lmhead_tui.features.verify.batches import Batches
from lmhead_tui.inference.layers import use_fast_products
from lmhead_tui.inference.loading import quietly
from tests.tiny import tiny_tokenizer
from tests.tiny_causal import tiny_causal

TOKENIZER = tiny_tokenizer()
PREFIX = tuple(range(40, 52))
SUFFIXES = torch.randint(256, (30, 3), generator=torch.Generator().manual_seed(0))
HEADS = {"num_key_value_heads": 2, "head_dim": 8}
# The settings, and how many positions a batch should give the model.
PACKED, COPIED, WHOLE = (1, 90), (30, 3), (6, 15)
FAMILIES = {
    "llama": ({}, PACKED),
    "gpt2": ({}, PACKED),
    "gpt_neox": ({}, PACKED),
    "gemma2": (HEADS | {"sliding_window": 20}, PACKED),
    "mixtral": (HEADS, PACKED),
    "mistral": (HEADS | {"sliding_window": 5}, COPIED),
    "bloom": ({}, COPIED),
    "mpt": ({}, COPIED),
    "lfm2": (HEADS | {"layer_types": ["conv", "full_attention"]}, COPIED),
    "openai-gpt": ({}, WHOLE),
}


def model_of(family):
    model = tiny_causal(family, TOKENIZER, initializer_range=0.3, **FAMILIES[family][0])
    return model.requires_grad_(False)


def one_at_a_time(model, suffixes):
    prompts = [torch.tensor([[*PREFIX, *suffix]]) for suffix in suffixes.tolist()]
    return torch.stack([model(prompt).logits[0, -1].softmax(-1) for prompt in prompts])


@pytest.fixture(autouse=True)
def _as_the_runner_calls_it():
    with quietly(), torch.no_grad():
        yield


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_gives_what_each_prompt_gives_alone(family):
    model = model_of(family)
    expected = one_at_a_time(model, SUFFIXES)
    use_fast_products(model)
    batches = Batches(model, PREFIX)
    batches.run(SUFFIXES[:1], 90)  # One suffix alone shows no fault of packing.
    batches.run(SUFFIXES.flip(0), 90)

    shapes = []
    model.register_forward_pre_hook(lambda _, given: shapes.append(tuple(given[0].shape)))
    found = batches.run(SUFFIXES, 90)
    torch.testing.assert_close(found, expected[: len(found)], rtol=1e-3, atol=1e-6)
    assert shapes == [FAMILIES[family][1]]


def test_half_precision_still_packs():
    model = model_of("llama")
    expected = one_at_a_time(model, SUFFIXES)
    shapes = []
    model.bfloat16().register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape))
    batches = Batches(model, PREFIX)
    batches.run(SUFFIXES, 90)
    assert (batches.run(SUFFIXES, 90) - expected).abs().sum(-1).mean() < 0.1
    assert shapes[-1] == PACKED


def test_the_head_sees_only_last_positions_and_is_left_as_it_was():
    model, seen = model_of("llama"), []
    model.lm_head.register_forward_hook(lambda _, given, logits: seen.append(logits.shape[:2]))
    Batches(model, ()).run(SUFFIXES, 90)
    model(SUFFIXES)
    assert seen == [(30, 1), (30, 3)]
