"""The runner's sampling, against the model's own forward pass and a chain with known shares."""

import numpy as np
import pytest
import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference import local
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.half_weights import HalfWeights
from lmhead_tui.inference.network import Network
from lmhead_tui.inference.sampling import continue_randomly
from tests.mixture.two_subjects import WEEKDAYS_SHARE, two_subjects
from tests.tiny_causal import tiny_causal
from tests.topics.planted import ids_of

FAMILIES = {
    "llama": {},
    "gpt2": {},
    "gemma2": {"sliding_window": 4, "head_dim": 8, "num_key_value_heads": 2},
    "mamba": {},
    "openai-gpt": {},  # It keeps no cache.
}


def runner_of(model):
    return local.LocalRunner(model, Framing(lambda text: [10], str))


def sampled(runner, count, length, **options):
    ids, expected = zip(*runner.sample(count, length, **options), strict=True)
    return np.concatenate(ids), np.concatenate(expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_token_is_where_the_models_own_distribution_passes_its_draw(family):
    model, random = (
        tiny_causal(family, initializer_range=0.3, **FAMILIES[family]),
        np.random.default_rng(0),
    )
    starts, draws = random.integers(200, size=(3, 2)), random.random((3, 9))
    with torch.no_grad():
        ids, expected = continue_randomly(Network(model), starts, draws, 250, lambda step: None)
        truth = model(torch.from_numpy(np.c_[starts, ids])).logits[:, 1:-1, :250].softmax(2).numpy()
    assert expected == pytest.approx(truth.mean(1), abs=1e-4)
    up_to, own = (
        np.take_along_axis(one, ids[..., None], 2)[..., 0] for one in (truth.cumsum(2), truth)
    )
    assert ((up_to - own - 1e-4 <= draws) & (draws <= up_to + 1e-4)).all()


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_half_weights_only_round_and_leave_the_model_as_it_was(family):
    model, ids = tiny_causal(family).requires_grad_(False), torch.arange(12).view(3, 4)
    exact = model(ids).logits
    with HalfWeights(model).in_use():
        assert torch.allclose(model(ids).logits, exact, atol=1e-3)
    assert torch.equal(model(ids).logits, exact)


def test_even_short_passages_have_the_shares_of_a_long_text():
    """Passages that all began at the first token would hold 39% weekdays."""
    ids, expected = sampled(runner_of(two_subjects()), 1024, 2)
    assert np.isin(ids, ids_of("weekdays")).mean() == pytest.approx(WEEKDAYS_SHARE, abs=0.04)
    assert expected[:, ids_of("weekdays")].sum(1).mean() == pytest.approx(WEEKDAYS_SHARE, abs=0.03)


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_token(monkeypatch):
    model, state, told = two_subjects(), torch.get_rng_state(), []
    whole, _ = sampled(runner_of(model), 40, 16, progress=lambda *step: told.append(step[1:]))
    assert told == sorted(told)
    assert told[-1][0] + 40 == told[-1][1]

    def with_little_memory(network, starts, *rest):
        if len(starts) > 16:
            raise torch.OutOfMemoryError
        return continue_randomly(network, starts, *rest)

    monkeypatch.setattr(local, "continue_randomly", with_little_memory)
    assert np.array_equal(sampled(runner_of(model), 40, 16)[0], whole)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_short_context_cuts_the_passages():
    ids, _ = sampled(runner_of(tiny_causal("gpt2", max_position_embeddings=8)), 2, 64)
    assert ids.shape == (2, 8)


def test_logits_that_are_not_finite_are_named():
    model = tiny_causal()
    model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(LmheadError, match="not finite"):
        sampled(runner_of(model), 2, 4)
