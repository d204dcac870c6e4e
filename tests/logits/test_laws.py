import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.special import rel_entr, softmax

from lmhead_tui import LmheadError, fit_logits, reconstruct_tail
from lmhead_tui.features.logits.baselines import noise_baselines
from lmhead_tui.features.logits.sampling_plan import Cutoffs

RANKS = np.arange(1, 3001)


@given(st.integers(0, 99), st.integers(4, 3000), st.floats(0.5, 2))
def test_the_fit_and_the_tail_follow_their_definitions(seed, k, temperature):
    logits = 3 * np.random.default_rng(seed).gumbel(size=len(RANKS)) - 100
    ranked = np.sort(logits)[::-1] / temperature
    slope, mu = np.polyfit(np.log(RANKS[:k]), ranked[:k], 1)
    fit = fit_logits(logits, k, temperature=temperature)
    r = np.corrcoef(np.log(RANKS[:k]), ranked[:k])[0, 1]
    assert [fit.mu, fit.alpha, fit.r2] == pytest.approx([mu, -slope, r**2])

    true, rebuilt = softmax(ranked), softmax(np.r_[ranked[:k], mu + slope * np.log(RANKS[k:])])
    tail = reconstruct_tail(torch.tensor(logits), k, temperature=temperature)
    assert tail.probabilities == pytest.approx(rebuilt)
    js = np.nan_to_num(jensenshannon(true, rebuilt) ** 2) if k < len(RANKS) else 0
    expected = [rel_entr(true, rebuilt).sum(), js, np.abs(true - rebuilt).sum() / 2]
    assert [tail.kl, tail.js, tail.tv] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("c", [-0.5, 0.13, 0.9])
def test_the_rival_finds_a_power_law(c):
    fit = fit_logits(2 + np.sign(c) * 5 * RANKS**-c)
    assert fit.power_c == pytest.approx(c, abs=2e-3)
    assert fit.power_r2 > max(fit.r2, 0.9999)


def test_baselines_are_those_of_drawn_noise():
    random, shape = np.random.default_rng(1), (200, 20_000)
    drawn = {
        "uniform": random.uniform,
        "gaussian": random.normal,
        "exponential": random.exponential,
        "lognormal": random.lognormal,
    }
    for baseline in noise_baselines(shape[1], Cutoffs(500, (500,)), 1.0):
        fit = fit_logits(drawn.pop(baseline.name)(size=shape))
        line = baseline.fits[0]
        assert [line.alpha, line.r2] == pytest.approx([fit.alpha.mean(), fit.r2.mean()], rel=0.03)
    assert not drawn


@pytest.mark.parametrize(
    ("logits", "cause"), [(np.ones(10), "above the vocabulary"), (np.full(600, np.nan), "NaN")]
)
def test_bad_logits_are_refused(logits, cause):
    with pytest.raises(LmheadError, match=cause):
        reconstruct_tail(logits)
