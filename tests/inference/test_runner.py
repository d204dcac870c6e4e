from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.layers import use_fast_products
from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.inference.quiet import quietly
from tests.tiny import tiny_tokenizer
from tests.tiny_causal import tiny_causal

TOKENIZER = tiny_tokenizer()
PREFIX = list(range(40, 52))
SUFFIXES = torch.randint(256, (30, 3), generator=torch.Generator().manual_seed(0))
PROMPTS = [PREFIX + suffix for suffix in SUFFIXES.tolist()]
RAGGED = [prompt + prompt[: at % 7] for at, prompt in enumerate(PROMPTS)]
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
    # Its cache cannot be continued in transformers 5.6, and the runner then does without it.
    "lfm2": (HEADS | {"layer_types": ["conv", "full_attention"]}, COPIED, WHOLE),
    "openai-gpt": ({}, WHOLE),
}


def model_of(family):
    model = tiny_causal(family, TOKENIZER, initializer_range=0.3, **FAMILIES[family][0])
    return model.requires_grad_(False)


def runner_of(model):
    runner = LocalRunner(model, Framing(lambda text: TOKENIZER.encode(text).ids, TOKENIZER.decode))
    runner._positions = 90
    return runner


def one_at_a_time(model, prompts, count=1):
    with quietly():
        return [model(torch.tensor([ids])).logits[0, -count:].float() for ids in prompts]


def together(runner, prompts, count=1):
    found = dict(runner.logits(prompts, [count] * len(prompts)))
    return [found[at] for at in range(len(prompts))]


def input_shapes(model):
    shapes = []
    model.register_forward_pre_hook(lambda _, given: shapes.append(tuple(given[0].shape)))
    return shapes


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_gives_what_each_prompt_gives_alone(family):
    model = model_of(family)
    expected, ragged = one_at_a_time(model, PROMPTS), one_at_a_time(model, RAGGED, 2)
    use_fast_products(model)
    runner = runner_of(model)
    together(runner, PROMPTS[:4])  # A small batch may show no fault of packing.
    together(runner, PROMPTS[::-1])

    shapes = input_shapes(model)
    torch.testing.assert_close(together(runner, PROMPTS), expected, rtol=1e-3, atol=1e-3)
    assert set(shapes) in [{shape} for shape in FAMILIES[family][1:]]
    torch.testing.assert_close(together(runner, RAGGED, 2), ragged, rtol=1e-3, atol=1e-3)


def test_half_precision_still_packs():
    model = model_of("llama")
    expected = torch.cat(one_at_a_time(model, PROMPTS)).softmax(-1)
    runner, shapes = runner_of(model.bfloat16()), input_shapes(model)
    together(runner, PROMPTS)
    assert (torch.cat(together(runner, PROMPTS)).softmax(-1) - expected).abs().sum(-1).mean() < 0.1
    assert shapes[-1] == PACKED


def test_log_probs_are_those_of_the_continuations_tokens():
    model = model_of("llama")
    found = runner_of(model).log_probs([one[:-2] for one in RAGGED], [one[-2:] for one in RAGGED])
    alone = one_at_a_time(model, [one[:-1] for one in RAGGED], 2)
    expected = [
        logits.log_softmax(-1)[[0, 1], ids[-2:]] for logits, ids in zip(alone, RAGGED, strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_generation_is_greedy_and_obeys_the_models_own_settings_only_when_asked():
    model = model_of("llama")
    first = [int(logits.argmax()) for logits in one_at_a_time(model, RAGGED[:3])]
    model.generation_config.update(do_sample=True, suppress_tokens=first[:1], eos_token_id=first[1])
    runner = runner_of(model)
    replies = runner.generate(RAGGED[:3], 4)
    assert [reply.ids[:1] for reply in replies] == [first[:1], [], first[2:]]
    assert replies[1].stopped
    assert first[0] not in runner.generate(RAGGED[:1], 4, own_settings=True)[0].ids
    assert first[2] not in runner.generate(RAGGED[2:3], 4, first[2:])[0].ids
    assert model.generation_config.suppress_tokens == first[:1]


def test_a_model_in_training_is_run_without_dropout_and_left_as_it_was():
    model = model_of("gpt2")
    expected = one_at_a_time(model, PROMPTS)
    model.train().transformer.h[0].eval()
    modes, state = [one.training for one in model.modules()], torch.get_rng_state()
    torch.testing.assert_close(together(runner_of(model), PROMPTS), expected, rtol=1e-3, atol=1e-3)
    assert [one.training for one in model.modules()] == modes
    assert torch.equal(torch.get_rng_state(), state)
    assert not model.lm_head._forward_pre_hooks


def test_two_jobs_on_one_model_do_not_disturb_each_other():
    model = model_of("llama")
    jobs = [
        lambda: together(runner_of(model), PROMPTS),
        lambda: together(runner_of(model), RAGGED, 3),
        lambda: runner_of(model).head_states(PREFIX, 4).logits,
    ]
    expected = [job() for job in jobs] * 8
    with ThreadPoolExecutor(3) as pool:
        torch.testing.assert_close(list(pool.map(lambda job: job(), jobs * 8)), expected)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
        MemoryError(),
    ],
)
def test_short_memory_gives_smaller_batches_and_then_a_message(error):
    model, room = model_of("llama"), 40
    expected, runner = one_at_a_time(model, PROMPTS), runner_of(model)
    replies = runner.generate(PROMPTS[:6], 2)

    def cramped(_, given):
        if given[0].numel() > room:
            raise error

    model.get_input_embeddings().register_forward_pre_hook(cramped)
    torch.testing.assert_close(together(runner, PROMPTS), expected, rtol=1e-3, atol=1e-3)
    assert runner_of(model).generate(PROMPTS[:6], 2) == replies
    room = 1
    for job in (
        runner.head_states,
        lambda ids: runner.generate([ids], 2),
        lambda ids: together(runner, [ids]),
    ):
        with pytest.raises(LmheadError, match="no room left"):
            job(PREFIX)


def test_ids_and_lengths_that_the_model_cannot_read_are_refused():
    runner = runner_of(model_of("gpt2"))
    with pytest.raises(LmheadError, match=f"token id {runner.rows}, which the model lacks"):
        runner.log_probs([PREFIX], [[runner.rows]])
    with pytest.raises(LmheadError, match="reads at most 512"):
        runner.log_probs([PREFIX * 50], [[1]])
    assert len(runner.generate([PREFIX * 50], 3)[0].ids) == 3
